# Each target sets up what it needs in .venv. Choose the interpreter with `make demo PYTHON=python3.13`.
PYTHON ?= python3
OUT ?= out/demo
BIN = .venv/bin

.PHONY: demo test lint schemas peers

demo: .venv/.base
	$(BIN)/maritime-data demo $(OUT)

test: .venv/.all
	$(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile

lint: .venv/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

schemas: .venv/.all
	$(BIN)/python schemas/generate.py

peers:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet -r benchmarks/peers/requirements.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.all: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[train,cluster,lsd,test]"
	touch $@ .venv/.base
