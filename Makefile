PYTHON ?= python3
BIN := .venv/bin
# On Linux the default build of torch brings gigabytes of CUDA libraries; this one does not.
TORCH ?= torch==2.16.0 --extra-index-url https://download.pytorch.org/whl/cpu

.PHONY: demo test

demo: .venv/installed
	$(BIN)/qdgan demo

test: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --retries 1 $(TORCH)
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-test: .venv/installed
	$(BIN)/pip install --quiet --editable ".[test]"
	touch $@
