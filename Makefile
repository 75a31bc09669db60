PYTHON ?= python3
BIN := .venv/bin
DEMO := build/demo
BOARD ?= nexys-a7

.PHONY: demo test lint sim soak coverage mutation bench bitstream

demo: .venv/installed
	$(BIN)/python -m golden.starter -o $(DEMO)/starter
	$(BIN)/python -m golden quantize $(DEMO)/starter/starter.cfg --calib $(DEMO)/starter/calib -o $(DEMO)/starter.model
	$(BIN)/python -m golden run $(DEMO)/starter.model $(DEMO)/starter/scene.png --dump $(DEMO)/golden > /dev/null
	$(BIN)/python -m fpga run $(DEMO)/starter.model $(DEMO)/starter/scene.png --board $(BOARD) --sim \
		--dump $(DEMO)/rtl --draw $(DEMO)/detections.png
	$(BIN)/python -m golden compare $(DEMO)/golden $(DEMO)/rtl
	@echo "The RTL's detections are drawn in $(DEMO)/detections.png"

test: lint
	$(BIN)/pytest -q -n auto --dist worksteal

lint: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

sim: .venv/installed-for-tests
	$(BIN)/pytest -q -n auto --dist worksteal -m sim $(if $(T),-k "$(T)")

soak: .venv/installed-for-tests
	$(BIN)/python -m tb.soak $(if $(SEED),--seed $(SEED)) $(SOAK)

coverage: .venv/installed-for-tests
	$(BIN)/python -m tb.strength.coverage

mutation: .venv/installed-for-tests
	$(BIN)/python -m tb.strength.mutation $(if $(SEED),--seed $(SEED))

bench: .venv/installed-for-tests
	$(BIN)/python -m fpga.bench $(B)

bitstream: .venv/installed
	$(BIN)/python -m fpga build --board $(BOARD)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

.venv/installed-for-tests: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e '.[test]'
	touch $@ .venv/installed
