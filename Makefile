PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: install demo test lint benchmark

install: $(READY)

demo: $(READY)
	$(BIN)/qcore run jobs/demo.yaml
	$(BIN)/qcore run jobs/shot_study.yaml

test: $(READY)
	$(BIN)/pytest -q -n 2

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

benchmark: $(READY) .venv-peers/ready
	$(BIN)/python benchmarks/speed.py $(GROUPS)

# These two do not install beside qcore's libraries.
.venv-peers/ready:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet squlearn diffprivlib 'scikit-learn<1.8'
	touch $@

$(READY): pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
