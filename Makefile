PYTHON ?= python3
NEWEST_PYTHON ?= python3.14
NEWEST_VENV ?= .venv-newest
VENV ?= .venv
BIN = $(VENV)/bin
PYTEST = pytest --numprocesses auto --dist loadfile
# These settings slow the peers' BLAS, so the benchmarks run without them.
BENCH = env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python
C_SOURCES = $(wildcard src/discrimen/kernels/c/*)
WHEEL_PLATFORMS = linux-x86_64 linux-aarch64 macosx-x86_64 macosx-arm64 win-amd64 win-arm64

.PHONY: demo test test-sanitisers wheels test-install test-oldest test-newest docs bench quality

demo: $(VENV)/installed $(VENV)/kernels
	mkdir -p build
	$(BIN)/discrimen fit examples/penguins.csv --target species -o build/penguins.model
	$(BIN)/discrimen predict build/penguins.model examples/new-penguins.csv --loss examples/penguin-loss.csv

# The test processes fill the cores, and BLAS threads on top of them would only spin.
test test-oldest test-newest: export OPENBLAS_NUM_THREADS = 1

test: $(VENV)/installed-dev
	$(BIN)/python hatch_build.py
	$(BIN)/clang-format --dry-run --Werror $(C_SOURCES)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/$(PYTEST)

# The kernels' tests under the address and undefined-behaviour sanitisers, whose runtimes come with GCC.
test-sanitisers: $(VENV)/installed-dev
	$(BIN)/python tests/kernels/sanitised.py

wheels: $(VENV)/installed-dev
	for platform in $(WHEEL_PLATFORMS); do \
		DISCRIMEN_PLATFORM=$$platform $(BIN)/hatchling build --target wheel || exit 1; \
	done

test-install:
	PYTHON=$(PYTHON) bash .ci/check-install

# The suite on the lower bounds that pyproject.toml declares.
test-oldest:
	mkdir -p build
	grep -oE '"[a-z][a-z0-9-]*(\[[a-z,]*\])?>=[0-9.]+"' pyproject.toml \
		| sed -E 's/"//g; s/\[.*\]//; s/>=/==/' | grep -v hatchling > build/oldest.txt
	$(PYTHON) -m venv --clear .venv-oldest
	.venv-oldest/bin/pip install --quiet --constraint build/oldest.txt --editable ".[dev]"
	.venv-oldest/bin/$(PYTEST)

# The suite on the newest Python and dependencies. The extra skl2onnx holds scikit-learn back, so the
# tests that use it, or that compare our trees with its, run again without that extra.
test-newest:
	$(NEWEST_PYTHON) -m venv --clear $(NEWEST_VENV)
	$(NEWEST_VENV)/bin/pip install --quiet --editable ".[dev]"
	$(NEWEST_VENV)/bin/$(PYTEST)
	$(NEWEST_VENV)/bin/pip uninstall --quiet --yes skl2onnx
	$(NEWEST_VENV)/bin/pip install --quiet --upgrade scikit-learn
	$(NEWEST_VENV)/bin/$(PYTEST) tests/estimators tests/auto/test_trees.py tests/analysis/test_other_models.py

# The site, in build/site. A broken link, or a page that is missing from docs/index.md, fails it.
docs: $(VENV)/installed-docs $(VENV)/kernels
	rm -rf build/site build/doctrees docs/generated
	$(BIN)/sphinx-build --quiet --fail-on-warning --doctree-dir build/doctrees docs build/site

bench: $(VENV)/installed-bench $(VENV)/kernels
	$(BENCH) benchmarks/speed.py
	$(BENCH) benchmarks/first_calls.py
	$(BENCH) benchmarks/costs.py
	$(BENCH) benchmarks/files.py
	$(BENCH) benchmarks/automatic_costs.py

quality: $(VENV)/installed-bench $(VENV)/kernels
	$(BIN)/pytest --quiet tests/contract_on_real_tables.py
	$(BENCH) benchmarks/quality.py
	$(BENCH) benchmarks/untidy.py
	$(BENCH) benchmarks/scorecard.py
	$(BENCH) benchmarks/raw.py
	$(BENCH) benchmarks/dependent_rows.py

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@ $(VENV)/kernels

# Installing compiles the kernels.
$(VENV)/kernels: $(C_SOURCES) hatch_build.py | $(VENV)/installed
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

$(VENV)/installed-%: $(VENV)/installed
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
