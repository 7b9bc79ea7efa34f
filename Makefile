# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check docs bench clean

demo: .venv/base
	@PATH="$(CURDIR)/$(BIN):$$PATH" sh examples/demo.sh

test: .venv/dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

check: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/dev
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs . build/site
	@cp build/site/README.html build/site/index.html
	@echo "Open build/site/index.html"

bench: .venv/bench
	@for name in machine $(or $(ONLY),engine series first_job fits many_fits cliffs graphs regimes classifier durations posterior features tagger_speed tagger_memory accuracy raw_text ciphers scale commands r_peers); \
	do $(BIN)/python benchmarks/$$name.py || exit; done

clean:
	rm -rf .venv

.venv/base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/dev .venv/bench: .venv/base
	$(BIN)/pip install --quiet --editable ".[$(@F)]"
	@touch $@
