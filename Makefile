PYTHON ?= python3

.PHONY: demo test lint lowest

demo: .venv-demo/ready
	.venv-demo/bin/ovalis demo

test: .venv/ready
	.venv/bin/pytest

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

# The demo on the lowest versions that pyproject.toml declares.
lowest: .venv/ready
	.venv/bin/uv venv --quiet --clear --python .venv/bin/python .venv-lowest
	.venv/bin/uv pip install --quiet --python .venv-lowest --resolution lowest-direct \
		--reinstall-package ovalis .
	.venv-lowest/bin/ovalis demo --out .venv-lowest/demo

.venv-demo/ready: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet --editable .
	touch $@

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --editable ".[dev]"
	touch $@
