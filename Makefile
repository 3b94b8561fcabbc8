BIN := .venv/bin
PYTEST := $(BIN)/pytest -n auto --dist loadgroup

.PHONY: run test test-full lint serve setup setup-dev clean

run: setup
	$(BIN)/kembench run $(ARGS)

test: setup-dev
	$(PYTEST) -m "not full" $(ARGS)

# The tests that need minutes or heavy tools: Docker, a browser, LaTeX, cargo.
test-full: setup-dev
	$(PYTEST) -m full $(ARGS)

lint: setup-dev
	scripts/lint.sh

serve: setup
	$(BIN)/kembench import results/runs
	$(BIN)/kembench serve $(ARGS)

setup:
	@scripts/setup.sh requirements.txt

setup-dev:
	@scripts/setup.sh requirements-dev.txt

clean:
	rm -rf .venv .*_cache dist
