#!/bin/bash
# Runs the demo on a real one-node Slurm through the shipped profile, and compares it with a
# local run. Slurm lives in a network namespace that has only loopback. Needs root.
set -euo pipefail

bin=$1
here=$(cd "$(dirname "$0")" && pwd)
namespace=peakdriver-$$
scratch=$(mktemp -d)
# `ip netns exec` shows this directory as /etc/slurm. The plugin drops SLURM_CONF, so that is no use.
settings=/etc/netns/$namespace/slurm
daemons=()

inside() { ip netns exec "$namespace" "$@"; }

start() {
    ip netns exec "$namespace" "$@" >"$scratch/$1.log" 2>&1 &
    daemons+=($!)
}

stop() {
    local status=$?
    set +e
    ((status)) && tail -n 20 "$scratch"/*.log
    ((${#daemons[@]})) && inside timeout 10 scancel --user root
    # Whatever is in the namespace was started from here: the daemons, and any job left running.
    ip netns pids "$namespace" | xargs --no-run-if-empty kill
    wait
    ip netns delete "$namespace"
    rm -rf "$scratch" "/etc/netns/$namespace"
    exit "$status"
}

ip netns add "$namespace"
trap stop EXIT
inside ip link set lo up
# With 127.0.0.1 alone, the resolver takes it that there is no IPv4.
inside ip address add 127.0.0.2/8 dev lo

chmod 755 "$scratch"
mkdir -p "$settings" /etc/slurm "$scratch"/{state,spool}
sed "s|@SCRATCH@|$scratch|; s|@HOST@|$(hostname --short)|; s|@CPUS@|$(nproc)|" \
    "$here/slurm.conf" >"$settings/slurm.conf"
echo CgroupPlugin=cgroup/v1 >"$settings/cgroup.conf"
mungekey --create --keyfile "$scratch/munge.key"

start munged --foreground --force --key-file "$scratch/munge.key" --socket "$scratch/munge" \
    --pid-file "$scratch/munge.pid" --seed-file "$scratch/munge.seed"
for _ in {1..50}; do [ -S "$scratch/munge" ] && break; sleep 0.1; done
start slurmctld -D
start slurmd -D -N node
for _ in {1..60}; do [ "$(inside sinfo --noheader --format %T)" = idle ] && break; sleep 0.5; done
inside sinfo

"$bin/peakdriver" demo "$scratch/local"
"$bin/peakdriver" init "$scratch/cluster"
cp -r "$scratch"/local/{config,data} "$scratch/cluster"
cd "$scratch/cluster"
inside timeout 900 "$bin/peakdriver" run --profile config/slurm 2>&1 | tee "$scratch/run.log"
(($(wc --lines <"$scratch/run.log") <= 40))

completed=$(grep --count JobState=COMPLETED "$scratch/jobs.txt")
((completed >= 5))
diff --recursive --brief "$scratch/local/results" results
echo "Slurm ran $completed jobs, and all $(find results -type f | wc -l) results equal the local run's."

# A job that fails on a node must still show its cause where the run was started.
gzip --decompress --stdout "$scratch/local/data/tumours.maf.gz" | sed s/chr1/chr2/ | gzip >data/tumours.maf.gz
if inside timeout 300 "$bin/peakdriver" run selection --profile config/slurm --retries 0 >"$scratch/failure.log" 2>&1; then
    exit 1
fi
cat "$scratch/failure.log"
grep --quiet "^Error: data/tumours.maf.gz: .*another build" "$scratch/failure.log"
