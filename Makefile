PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint

install: .venv/installed

# openmim looks for a package inside site-packages, where an editable install puts nothing: hence the link.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	ln -sfn "$(CURDIR)/mmdet_aco" "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/mmdet_aco"
	touch $@

demo: install
	$(BIN)/mmdet-aco demo

test: install
	$(BIN)/python -m pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
