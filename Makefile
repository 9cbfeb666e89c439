# MPI=system uses the machine's own MPI in place of the mpich wheel.
MPI ?= mpich
PYTHON ?= python3
VENV ?= .venv
SECOND_VENV ?= .venv-openmpi
LOWEST_VENV ?= .venv-lowest
MARKS ?= not thorough

BIN := $(VENV)/bin
comma := ,
MPI_EXTRA := $(if $(filter system,$(MPI)),,$(comma)$(MPI))

BOUNDS_TESTS := tests/kernels/test_bounds_checks.py tests/engine tests/released/test_hashes.py \
	tests/classics/test_behaviour.py tests/sites/test_trees.py tests/boat tests/storage \
	tests/forests/test_trees.py tests/sites/test_exact_tree.py 'tests/fuzz/test_loaders.py::test_damaged_files_are_loaded_right_or_refused[messages-0-1]'
LOWEST_TESTS := tests/released tests/data tests/tree tests/api/test_estimator.py \
	tests/api/test_estimator_names.py tests/api/test_frames.py tests/kernels \
	tests/cli/test_train.py tests/export/test_consumers.py \
	tests/lab/test_report.py tests/sites/test_connections.py tests/sites/test_agreement.py

SWEEPS := $(filter-out demo three-sites,$(basename $(notdir $(wildcard configs/*.toml))))

.PHONY: demo three-sites test test-all test-bounds test-lowest lint bench stress wire clean $(SWEEPS) \
	simulated-scaling simulation-error

demo: $(VENV)/.has-all
	mkdir -p out
	$(BIN)/partree generate -o out/demo-train.parquet --rows 200000 --function 2 --label-noise 0.05
	$(BIN)/partree generate -o out/demo-test.parquet --rows 50000 --function 2 --seed 1
	$(BIN)/partree train --config configs/demo.toml
	$(BIN)/partree evaluate out/demo-model.json out/demo-test.parquet
	$(BIN)/partree show out/demo-model.json

three-sites: $(VENV)/.has-all
	$(BIN)/python launch/three_sites_data.py out/three-sites
	$(BIN)/partree sites --config configs/three-sites.toml
	$(BIN)/partree evaluate out/three-sites/model.json out/three-sites/test.csv
	VENV=$(VENV) launch/three-sites-tls.sh out/three-sites
	$(BIN)/partree evaluate out/three-sites/tls/model.json out/three-sites/test.csv

# Hundreds of processes import the package, and PYTHONDONTWRITEBYTECODE may be set, so it is
# compiled first. The rank tests want the cores to themselves.
test: $(VENV)/.has-test
	$(BIN)/python -m compileall -q partree
	$(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile --ignore tests/test_on_ranks.py -m '$(MARKS)'
	$(BIN)/python -m pytest tests/test_on_ranks.py -m '$(MARKS)'

# Also the slower tests, some rank tests again on Open MPI, and the two targets below.
test-all: $(SECOND_VENV)/.ready
	PARTREE_SECOND_MPI=$(SECOND_VENV) $(MAKE) test MARKS=
	$(MAKE) -j 2 --output-sync test-bounds test-lowest

# The oracle tests, with kernels that check every index.
test-bounds: $(VENV)/.has-test
	NUMBA_BOUNDSCHECK=1 $(BIN)/python -m pytest -m 'not thorough' $(BOUNDS_TESTS)

# A quick subset, on the lowest version that pyproject.toml allows of each dependency.
test-lowest: $(LOWEST_VENV)/.ready
	$(LOWEST_VENV)/bin/python -m pytest -m 'not thorough' -p no:cacheprovider $(LOWEST_TESTS)

lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.has-bench
	$(BIN)/python -m benchmarks $(PARTS)

stress: $(VENV)/.has-all
	$(BIN)/python -m benchmarks.stress $(PARTS)

wire: $(SECOND_VENV)/.ready
	$(SECOND_VENV)/bin/python -m benchmarks.wire

# make strong-scaling, make r-vs-d, and so on for each sweep in configs/.
$(SWEEPS): $(VENV)/.has-all
	$(BIN)/partree experiment configs/$@.toml -o out/$@

# Strong and weak scaling on 1 to 32 ranks, simulated on each platform. It needs SimGrid.
simulated-scaling: simulated-strong-scaling simulated-weak-scaling
	set -e; for sweep in $^; do for platform in configs/platforms/*.xml; do \
		$(BIN)/partree simulate out/$$sweep --platform $$platform; \
	done; done

simulation-error: $(VENV)/.has-all
	$(BIN)/python -m benchmarks.simulation

clean:
	rm -rf out $(VENV) $(SECOND_VENV) $(LOWEST_VENV)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[all,$*$(MPI_EXTRA)]"
	touch $@

$(SECOND_VENV)/.ready: pyproject.toml
	$(PYTHON) -m venv $(SECOND_VENV)
	$(SECOND_VENV)/bin/python -m pip install --quiet --editable ".[openmpi]" hypothesis pytest pytest-mpi
	touch $@

$(LOWEST_VENV)/.ready: pyproject.toml
	$(PYTHON) -m venv --clear $(LOWEST_VENV)
	grep -oE '[a-z][a-z0-9-]+>=[0-9.]+' pyproject.toml | sed 's/>=/==/' >$(LOWEST_VENV)/pins.txt
	$(LOWEST_VENV)/bin/python -m pip install --quiet --constraint $(LOWEST_VENV)/pins.txt \
		--editable ".[test,mpich]"
	touch $@
