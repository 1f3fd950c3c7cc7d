#!/bin/bash
# Installs the last commit outside the checkout, from a wheel and from its git URL, and uses each.
set -euo pipefail

python=$1
url=git+file://$(git rev-parse --show-toplevel)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

for source in wheel git; do
    "$python" -m venv "$source"
    bin=$scratch/$source/bin
    if [ "$source" = wheel ]; then
        "$bin/pip" wheel --quiet --no-deps --wheel-dir dist "$url"
        "$bin/pip" install --quiet dist/*.whl
    else
        "$bin/pip" install --quiet "$url"
    fi
    "$bin/peakdriver" demo "$source/demo" --quiet all
    "$bin/peakdriver" init "$source/own"
    (
        cd "$source/own"
        echo "chip: {mine: {reads: ../demo/data/factor_1.bam}}" >>config/samples.yaml
        "$bin/peakdriver" check
        "$bin/peakdriver" run --quiet all
        test -s results/report.html
    )
    echo "Installed from $source on $("$bin/python" --version): demo, init and run work."
done
