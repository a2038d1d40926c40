PYTHON ?= python3
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
MALLET_HOME ?= .peers/mallet
export MALLET_HOME

BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile
KERNELS := $(shell find fastgibbs -name '*.pyx' -o -name '*.pxd' -o -name '*.h' -o -name '*.c')

.PHONY: demo test lint manual mallet bench clean

demo: .venv/built
	$(BIN)/fastgibbs demo

test: .venv/built
	$(BIN)/python -m pytest --numprocesses 2 --dist loadgroup

# cython-lint looks for pycodestyle on the PATH.
lint: .venv/linters
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/cython-lint fastgibbs
	$(BIN)/mypy

manual: .venv/linters
	$(BIN)/mkdocs build

mallet: $(MALLET_HOME)

# For a part of the table: make bench ARGS="lda sweeps --corpus nips"
bench: .venv/built .venv/peers $(MALLET_HOME)
	$(BIN)/python -m benchmarks $(ARGS)

clean:
	rm -rf .venv .peers build dist *.egg-info fastgibbs/_kernels/*.so

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/built: pyproject.toml setup.py $(KERNELS) | $(BIN)/python
	$(INSTALL) --editable '.[test]'
	@touch $@

.venv/linters: pyproject.toml | .venv/built
	$(INSTALL) --upgrade 'pip>=25.1'
	$(INSTALL) --group lint --group docs
	@touch $@

.venv/peers: Makefile | .venv/built
	$(INSTALL) tomotopy hmmlearn eflomal sil-thot
	@touch $@

$(MALLET_HOME):
	@test -n "$(CONDA)" || { echo "Install micromamba or conda, or set MALLET_HOME to MALLET 2.0.8."; exit 1; }
	$(CONDA) create --yes --quiet --prefix $(abspath $@) --override-channels --channel conda-forge mallet
