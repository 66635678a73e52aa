# `make demo` and `make test` need only Python 3.11 or later. They set up .venv themselves.

PYTHON ?= python3
BIN := .venv/bin
# The stamps record which extras .venv has. `make demo` installs only what the product needs.
PRODUCT := .venv/.has-product
DEV := .venv/.has-dev
# The benchmarks have an environment of their own, since Quix Streams needs older versions of two packages.
BENCH := .venv/bench

.PHONY: help demo install test lint format kafka chaos bench generated clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-10s %s\n", $$1, $$2 }' Makefile

demo: $(PRODUCT) ## Watch a built-in plant feed, with no broker
	$(BIN)/pfse demo $(ARGS)

install: $(DEV) ## Set up .venv with the development tools

# Three processes keep two cores busy, since the broker tests mostly wait. Files go in order, so the long
# fault tests start early.
test: $(DEV) ## Run all tests; ARGS are passed to pytest, and -n0 keeps them in one process
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: $(DEV) ## Run ruff, strict mypy and import-linter
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(DEV) ## Format the code
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

kafka: ## Run one Kafka node on 127.0.0.1 (KAFKA_PORT, KAFKA_DATA); needs Java 17 and Maven
	@$(PYTHON) -m deploy.kafka

chaos: $(DEV) ## Run the long fault test on real Kafka
	$(BIN)/python -m tests.chaos $(ARGS)

bench: $(BENCH)/.has-peer ## Run the benchmarks; ARGS may name some
	$(BENCH)/bin/python -m benchmarks $(ARGS)

generated: $(DEV) ## Rewrite the dashboard and the docs pages that come from code
	$(BIN)/python -m tools.generate

clean: ## Remove .venv
	rm -rf .venv

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "pfse needs Python 3.11 or later; set PYTHON to one")'
	$(PYTHON) -m venv .venv

$(PRODUCT): INSTALL := .
$(DEV): INSTALL := .[dev]
$(PRODUCT) $(DEV): pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing pfse into .venv"
	@$(BIN)/pip install --quiet --constraint constraints.txt --editable '$(INSTALL)'
	@touch $@

$(BENCH)/.has-peer: pyproject.toml constraints.txt
	@echo "Installing pfse and its peers into $(BENCH)"
	$(PYTHON) -m venv $(BENCH)
	@grep -v -e ^confluent-kafka -e ^pydantic constraints.txt >$(BENCH)/constraints.txt
	@$(BENCH)/bin/pip install --quiet --constraint $(BENCH)/constraints.txt --editable '.[dev,peer]'
	@touch $@
