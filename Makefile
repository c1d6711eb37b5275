PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test test-real test-oldest simulate soak stages outages mutations bench lint schemas kubernetes-schemas lock

setup: .venv/installed

.venv/installed: pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements-dev.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -r requirements-dev.txt --editable .
	$(BIN)/python -m compileall -q schemas kube reconciler agent cli
	touch $@

demo: setup
	$(BIN)/novactl demo $(ARGS)

test: setup
	$(BIN)/pytest --numprocesses=2 --dist=loadgroup $(ARGS)

test-real: setup
	$(BIN)/python -m tests.real $(ARGS)

test-oldest: setup
	NOVA_SANDBOX_KUBERNETES=1.30.3 $(BIN)/pytest --numprocesses=2 --dist=loadgroup -m live tests/e2e $(ARGS)

simulate: setup
	$(BIN)/python -m tests.simulation --steps 1000000 $(ARGS)

soak: setup
	NOVA_FAULTS=200 $(BIN)/pytest -s tests/e2e/test_faults.py -k through_faults

stages: setup
	NOVA_TEST_MORE_CLUSTERS="east:1x4 west:1x4" $(BIN)/pytest tests/e2e/test_staged_rollouts.py

outages: setup
	NOVA_OUTAGES=10 $(BIN)/pytest -s tests/e2e/test_outages.py $(ARGS)

mutations: setup
	$(BIN)/python -m tests.mutations $(ARGS)

bench: setup
	$(BIN)/python -m benchmarks $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m nova_schemas.generate --check schemas --kinds-page docs/kinds.md
	$(BIN)/python -m tools.reference --check

schemas: setup
	$(BIN)/python -m nova_schemas.generate schemas --kinds-page docs/kinds.md
	$(BIN)/python -m nova_reconciler.charts
	$(BIN)/python -m tools.reference

kubernetes-schemas: setup
	$(BIN)/python -m tools.kubernetes_schemas

lock:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		pyproject.toml -o requirements-dev.txt
