# Each target sets up what it needs. Choose an interpreter with `make PYTHON=/path/to/python ...`.
BIN := .venv/bin
INPUTS := pyproject.toml constraints.txt
# Compiling only the modules that are used, on first use, takes far less time than compiling every package.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint format clean

demo: .venv/.installed
	@PATH="$(CURDIR)/$(BIN):$$PATH" ctxtap demo
	@echo "To put ctxtap on this shell's PATH: . $(BIN)/activate"

test: lint .venv/.installed-node
	$(BIN)/pytest -q -n 2

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.installed-dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	$(BIN)/python scripts/command_reference.py > docs/commands.md

clean:
	rm -rf .venv dist .hypothesis .import_linter_cache .mypy_cache .pytest_cache .ruff_cache

$(BIN)/pip:
	python=$$(PYTHON="$(PYTHON)" sh scripts/find-python) && "$$python" -m venv .venv

.venv/.installed: $(INPUTS) | $(BIN)/pip
	$(BIN)/pip install -q --no-compile -c constraints.txt -e .
	$(BIN)/python -m compileall -q src
	@touch $@

.venv/.installed-dev: $(INPUTS) | $(BIN)/pip
	$(BIN)/pip install -q --no-compile -c constraints.txt -e '.[dev]'
	$(BIN)/python -m compileall -q src
	@touch $@ .venv/.installed

# Without npm, the one test that needs the Node SDK skips.
.venv/.installed-node: | $(BIN)/pip
	if command -v npm >/dev/null; then npm install --silent --no-audit --no-fund --prefix .venv/node openai@7.79.0 && touch $@; fi
