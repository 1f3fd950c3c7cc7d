# The pinned versions have wheels for Python 3.11 and 3.12; newer ones also need a C compiler.
PYTHON ?= $(shell for name in python3.12 python3.11 python3; do \
	$$name -c '' 2>/dev/null && echo $$name && break; done)
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo setup test test-quick test-cluster test-install lint docs reference pins

demo: $(INSTALLED)
	$(BIN)/peakdriver demo demo

setup: $(INSTALLED)

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --dist loadgroup

test-quick: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --dist loadgroup -m "not slow"

# Needs root, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2.
test-cluster: $(INSTALLED)
	$(BIN)/pip install --quiet --constraint envs/requirements.txt --editable '.[slurm]'
	tests/cluster/run.sh $(abspath $(BIN))

test-install:
	tests/install.sh $(PYTHON)

lint: $(INSTALLED)
	$(BIN)/pip install --quiet --constraint envs/requirements.txt --editable '.[lint]'
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint

# Writes site/. A broken link or anchor is an error.
docs: $(INSTALLED)
	$(BIN)/pip install --quiet --constraint envs/requirements.txt --editable '.[docs]'
	$(BIN)/zensical build --strict --clean

# Writes docs/config.md and workflow/schemas/ from the settings models.
reference: $(INSTALLED)
	$(BIN)/python tools/config_reference.py

# Needs uv.
pins:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --output-file envs/requirements.txt

$(INSTALLED): pyproject.toml envs/requirements.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint envs/requirements.txt --editable '.[test]'
	$(BIN)/python -m compileall -q workflow/peakdriver scripts/job.py
	touch $@
