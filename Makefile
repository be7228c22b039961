PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint tools programs

demo: $(VENV)/installed
	$(BIN)/crasp trace dyck1 "(()())"
	$(BIN)/crasp compile dyck1 -o build/dyck1
	$(BIN)/crasp run build/dyck1 "(()())" "())("
	$(BIN)/crasp explore dyck1 "(()())" "())(" -o build/dyck1.html

test: tools
	PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal

tools: $(VENV)/installed-test programs
	command -v chromium >/dev/null || $(BIN)/python -m playwright install --only-shell chromium \
		|| echo "Chromium could not be installed." >&2

programs: | $(BIN)/pip
	tests/install-tools $(BIN)/python

lint: $(VENV)/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/installed-test: pyproject.toml | $(BIN)/pip
	tests/install-packages $(BIN)/python
	touch $@ $(VENV)/installed
