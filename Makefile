PYTHON ?= python3
CONDA ?= micromamba
BIN := .venv/bin

.PHONY: install demo serve test lint test-conda test-onedl bench gpu

# openmim looks for a package inside site-packages, where an editable install puts nothing: hence the link.
define install_here
$(@D)/bin/python -m pip install --quiet --editable $(1)
ln -sfn "$(CURDIR)/mmdet_aco" "$$($(@D)/bin/python -c 'import site; print(site.getsitepackages()[0])')/mmdet_aco"
touch $@
endef

.venv/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(call install_here,".[dev]")

.venv-conda/installed: pyproject.toml
	$(CONDA) create --yes --quiet --prefix "$(CURDIR)/$(@D)" --override-channels --channel conda-forge \
		mmdet=3.3.0 "mmcv=2.1.0=cpu*" torchvision "numpy<2" "setuptools<81" pip
	$(call install_here,".[test]" openmim "numpy<2")

.venv-onedl/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(call install_here,".[test]" torch torchvision onedl-mmcv onedl-mmengine onedl-mmdetection openmim "setuptools<81")

install: .venv/installed

demo: install
	$(BIN)/mmdet-aco demo

serve: demo
	$(BIN)/mmdet-aco serve runs/demo/run/model --prices runs/demo/shop/prices.csv --data runs/demo-till \
		--camera 1=runs/demo/shop/val

test: install
	$(BIN)/python -m pytest -n 2

test-conda test-onedl: test-%: .venv-%/installed
	.venv-$*/bin/python -m pytest -n 2

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python benchmarks/networks.py
	$(BIN)/python benchmarks/interfaces.py
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/memory.py

gpu: install
	$(BIN)/python -c "import torch; assert torch.cuda.is_available(), 'torch sees no GPU'"
	$(BIN)/python -m pytest -n 4
	$(BIN)/python benchmarks/networks.py
