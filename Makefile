PYTHON ?= python3
VENV ?= .venv
ARCHITECTURE ?= arm64
BIN = $(VENV)/bin

.PHONY: demo test test-cdk lint bench sample docs lambda drill

demo: $(VENV)/.installed
	$(BIN)/ddbdiag demo

test: $(VENV)/.test
	$(BIN)/pytest -q -n auto

# Needs Node.js.
test-cdk: $(VENV)/.test
	npm install --silent --prefix $(VENV)/cdk aws-cdk-lib constructs typescript @types/node
	CDK_NODE_MODULES=$(VENV)/cdk/node_modules $(BIN)/pytest -q tests/iac/test_cdk.py

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.test
	$(BIN)/python -m bench

sample: $(VENV)/.test
	$(BIN)/python -m tools.sample

docs: $(VENV)/.installed
	$(BIN)/python -m tools.reference
	$(BIN)/python -m tools.lambda_role

drill: $(VENV)/.installed
	$(BIN)/python -m tools.drill $(ARGS)

lambda: $(VENV)/.installed
	$(BIN)/python -m tools.lambda_zip --architecture $(ARCHITECTURE)

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.test $(VENV)/.lint: $(VENV)/.%: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
