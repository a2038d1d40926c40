SHELL := bash
PYTHON ?= python3
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
MALLET_HOME ?= .peers/mallet
export MALLET_HOME := $(abspath $(MALLET_HOME))

BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile
PYTEST = pytest --numprocesses 2 --dist loadgroup $(ARGS)
TREE := fastgibbs tests benchmarks docs CHANGELOG.md LICENSE README.md pyproject.toml setup.py
KERNELS := $(shell find fastgibbs -name '*.pyx' -o -name '*.pxd' -o -name '*.h' -o -name '*.c')

.PHONY: demo test test-seeds test-bounds test-sanitizers test-races test-arm test-windows fuzz lint manual mallet corpora bench clean

demo: .venv/demo
	$(BIN)/fastgibbs demo -o build/demo

# Or idle threads of BLAS and OpenMP would spin on the core that the other tests need.
test test-seeds: export OMP_WAIT_POLICY = passive
test test-seeds: export OPENBLAS_THREAD_TIMEOUT = 4

test: .venv/testers
	$(BIN)/python -m $(PYTEST)

# A sanitizer's library must load first, and neither Chromium nor Java starts with one.
SANITIZE = FASTGIBBS_CFLAGS='-O1 -g1 -fno-wrapv -fno-sanitize-recover=all -fsanitize=$(1)'
PRELOAD = LD_PRELOAD="$$(gcc -print-file-name=$(1).so) $$(gcc -print-file-name=libstdc++.so.6)" \
	MALLET_HOME=none PYTEST_ADDOPTS='--capture=sys --ignore=tests/report/test_report.py'

test-bounds: BUILD = FASTGIBBS_CHECK_BOUNDS=1
test-sanitizers: BUILD = CC=gcc $(call SANITIZE,address -fsanitize=undefined)
test-sanitizers: RUN = $(call PRELOAD,libasan) ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1
test-races: BUILD = CC=gcc $(call SANITIZE,thread)
test-races: RUN = $(call PRELOAD,libtsan) TSAN_OPTIONS=halt_on_error=1 OPENBLAS_NUM_THREADS=1 setarch -R
test-races: ARGS ?= -k 'thread and not dask'

# Each is built in a copy of the tree.
test-bounds test-sanitizers test-races: .venv/checkers
	mkdir -p build/$@
	tar -c --exclude='*.so' $(TREE) | tar -x -C build/$@
	cd build/$@ && $(BUILD) $(abspath $(BIN))/python setup.py --quiet build_ext --inplace
	cd build/$@ && PYTHONPATH="$$PWD" $(RUN) $(abspath $(BIN))/python -m $(PYTEST)

test-seeds: SEEDS ?= $(shell seq 20)
test-seeds: .venv/testers
	status=0; for seed in $(SEEDS); do $(BIN)/python -m $(PYTEST) -q -m statistical --reseed $$seed || status=1; done; exit $$status

test-arm: .venv/checkers
	.ci/arm $(abspath $(BIN))/python $(TREE)

test-windows: export ARGS := $(ARGS)
test-windows: .venv/checkers
	.ci/windows $(abspath $(BIN))/python $(TREE)

fuzz: ARGS ?= -max_total_time=600
fuzz: .venv/checkers
	$(INSTALL) atheris
	mkdir -p build/fuzz
	$(BIN)/python -m tests.fuzz build/fuzz -artifact_prefix=build/ -timeout=20 -rss_limit_mb=2000 $(ARGS)

# cython-lint looks for pycodestyle on the PATH.
lint: .venv/linters
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/cython-lint fastgibbs
	$(BIN)/mypy

manual: .venv/linters
	$(BIN)/mkdocs build

mallet: $(MALLET_HOME)

corpora: .venv/demo
	$(BIN)/python -m benchmarks.fetch

# For a part of the table: make bench ARGS="lda sweeps --corpus nips"
bench: .venv/peers $(MALLET_HOME)
	$(BIN)/python -m benchmarks $(ARGS)

clean:
	rm -rf .venv .peers build dist *.egg-info fastgibbs/_kernels/*.so

$(BIN)/python:
	@echo "Making a Python environment in .venv."
	@$(PYTHON) -m venv .venv

# The demo's build has only this processor's vector routines. The tests need all, and theirs replaces it.
FASTEST = $(shell $(CC) -march=native -dM -E - </dev/null 2>/dev/null | grep -oE 'AVX(2|512F)__' | sort | tail -n 1)
.venv/demo: export FASTGIBBS_CFLAGS = $(if $(FASTEST),-DFG_ONLY_$(subst F,,$(subst __,,$(FASTEST))))
.venv/demo .venv/built: pyproject.toml setup.py $(KERNELS) | $(BIN)/python
	@echo "Installing the dependencies and compiling the kernels. That takes a minute or two."
	@set -o pipefail; $(filter-out --quiet,$(INSTALL)) --verbose --editable . 2>&1 | tee .venv/install.log \
		| grep --line-buffered -E '^ *(Compiled|Installing collected)' || { tail -n 40 .venv/install.log; exit 1; }
	@rm -f .venv/built
	@touch .venv/demo $@

# The name means the copy that is installed by now, so only its extras are fetched.
.venv/testers: pyproject.toml | .venv/built
	$(INSTALL) 'fastgibbs[test]'
	@touch $@

.venv/linters: pyproject.toml | .venv/testers
	$(INSTALL) --upgrade 'pip>=25.1'
	$(INSTALL) --group lint --group docs
	@touch $@

.venv/checkers: pyproject.toml | .venv/testers
	$(INSTALL) --upgrade setuptools Cython
	@touch $@

.venv/peers: Makefile | .venv/testers
	$(INSTALL) tomotopy eflomal sil-thot pynini torch-struct Morfessor numpyro
	@touch $@

$(MALLET_HOME):
	@test -n "$(CONDA)" || { echo "Install micromamba or conda, or set MALLET_HOME to MALLET 2.0.8."; exit 1; }
	$(CONDA) create --yes --quiet --prefix $@ --override-channels --channel conda-forge mallet
