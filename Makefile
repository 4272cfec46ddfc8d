PYTHON ?= python3
PYTEST_FLAGS ?= --numprocesses auto --dist loadgroup
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-deps
LOCK := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml
CPP_SOURCES = $(shell find ascendc -name '*.h' -o -name '*.cpp')

# Without bytecode on disk, every process of the farm takes three times as long to start.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint format dev lock stand-in-images

run: .venv/installed  ## Set up .venv and run the smoke suite, with no server
	$(BIN)/farm run smoke

test: dev  ## Run the tests; those whose server or browser is missing are skipped
	$(BIN)/pytest $(PYTEST_FLAGS)

lint: dev  ## Check style, types and the packages' import rules
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	@clang-format --dry-run --Werror $(CPP_SOURCES)
	$(BIN)/mypy
	$(BIN)/lint-imports

format: dev
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	clang-format -i $(CPP_SOURCES)

dev: .venv/installed-dev

lock:  ## Pin the dependencies of pyproject.toml; UPGRADE=--upgrade moves them to the newest
	$(LOCK) $(UPGRADE) --extra dev --output-file requirements-dev.txt
	$(LOCK) --extra onnxruntime --constraints requirements-dev.txt --output-file requirements.txt

stand-in-images:  ## Build the official images that this machine cannot pull, from Debian's packages
	docker/stand-ins/build.sh

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/installed: requirements.txt pyproject.toml | $(BIN)/python
	$(INSTALL) --requirement requirements.txt --editable .
	@touch $@

.venv/installed-dev: requirements-dev.txt pyproject.toml | $(BIN)/python
	$(INSTALL) --requirement requirements-dev.txt --editable .
	@touch $@ .venv/installed
