PYTHON ?= python3
# PyPI's Linux build of PyTorch includes CUDA. docs/install.md shows how to choose another.
TORCH ?= torch==2.13.0
BIN := .venv/bin

.PHONY: book test verify bench

book: .venv/.installed
	$(BIN)/adlib run --out out/demo

test: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	OMP_WAIT_POLICY=passive $(BIN)/pytest --numprocesses 2 --dist loadfile

verify: .venv/.installed
	$(BIN)/pytest -m verify -s

bench: .venv/.installed
	$(BIN)/python -m benchmarks

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet $(TORCH)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
