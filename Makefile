PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
# In the order of the folders, so that each folder's fixtures are made once.
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder
LOWEST := .venv-lowest
# A subset that is chosen to reach the dependencies.
LOWEST_TESTS := tests/libraries tests/encode tests/sources/files/test_formats.py tests/sources/feeds tests/released \
	tests/state tests/detectors/test_emerging.py tests/detectors/under_occurring/test_article.py \
	tests/detectors/under_occurring/test_model.py \
	tests/web/test_api.py tests/web/test_queries.py tests/test_api.py \
	tests/serving/test_serve.py::test_every_codec_and_only_committed_input_is_read

.PHONY: demo test kernels check lowest kafka bench quality soak schemas

demo: $(READY)
	$(BIN)/oddpair demo

test: $(READY).dev
	$(PYTEST)

kernels: $(READY).dev
	$(BIN)/python deploy/compile_kernels.py

check: $(READY).dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

lowest: $(READY).dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable '.[avro,cluster]'
	$(BIN)/uv pip freeze --quiet --python $(LOWEST) --exclude-editable > $(LOWEST)/versions.txt
	$(BIN)/uv pip install --quiet --python $(LOWEST) --constraints $(LOWEST)/versions.txt \
		hypothesis jsonschema openapi-spec-validator pandas playwright polars pytest
	NUMBA_CACHE_DIR=$(CURDIR)/$(LOWEST)/numba $(LOWEST)/bin/pytest -m '' $(LOWEST_TESTS)

kafka: $(READY)
	$(BIN)/python -m tests.support.broker

bench: $(READY).dev
	$(BIN)/python -m pip install --quiet --editable '.[bench]'
	$(BIN)/python -m compileall -q service
	for name in speed growth interfaces serving watching board shards queries; do \
		$(BIN)/python -m benchmarks.$$name || exit; \
	done

quality: $(READY).dev
	$(BIN)/python -m benchmarks.emerging
	$(BIN)/python -m benchmarks.channels
	$(BIN)/python -m benchmarks.live
	$(BIN)/python -m benchmarks.gaps
	$(BIN)/python -m benchmarks.phrases
	$(BIN)/python -m benchmarks.marks
	$(BIN)/python -m benchmarks.tables

soak: $(READY).dev
	$(PYTEST) -m 'soak or hypothesis' --hypothesis-profile soak
	$(BIN)/python -m benchmarks.memory
	$(BIN)/python -m benchmarks.faults
	$(BIN)/python -m benchmarks.cluster

schemas: $(READY)
	$(BIN)/python -m oddpair.cli.schemas schemas
	$(BIN)/python -m oddpair.cli.settings_table docs/settings.md

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "oddpair needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv .venv

$(READY): pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(READY).dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $(READY) $@
