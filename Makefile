BIN := .venv/bin
# With bytecode kept, each process need not compile waitrow and the tests again.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n auto

.PHONY: demo test quick lint bench chaos schema

demo: ## Sample work in motion, with signed-in links
	@scripts/setup demo
	@$(BIN)/waitrow demo $(ARGS)

test: ## Every test; `make test ARGS="tests/running -x"` picks some
	@scripts/setup test
	$(PYTEST) $(ARGS)

quick: ## The tests that are not `slow`, in under a minute
	@scripts/setup quick
	$(PYTEST) -m "not slow" $(ARGS)

lint: ## ruff, strict mypy and the layers
	@scripts/setup lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@# These cannot follow the mapping of engine/ and gql/ into `waitrow`, so the links in .src spell it out.
	cd .src && ../$(BIN)/mypy --config-file ../pyproject.toml -p waitrow
	cd .src && ../$(BIN)/lint-imports --no-logo ../pyproject.toml

bench: ## The benchmarks
	@scripts/setup bench
	$(BIN)/python benchmarks/run.py $(ARGS)

chaos: ## Clients against servers and a database that keep failing
	@scripts/setup chaos
	$(BIN)/python tests/chaos/run.py $(ARGS)

schema: ## Export schema.graphql
	@scripts/setup schema
	@mkdir -p build
	$(BIN)/waitrow schema > build/schema.graphql
	@mv build/schema.graphql schema.graphql
