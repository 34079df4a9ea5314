# Overrides pass through as `make sweep env=acrobot lr=0.01`, or as `make sweep ARGS="--cfg job"`.
PYTHON ?= python3
BIN := .venv/bin
PIP := -m pip install --quiet --disable-pip-version-check
IS_SUPPORTED := -c 'import sys; sys.exit(sys.version_info < (3, 11))'

quoted = '$(subst ','\'',$(1))'
typed = $(filter-out ARGS PYTHON,$(foreach key,$(.VARIABLES),$(if $(findstring command line,$(origin $(key))),$(key))))
FILES = $(filter %.yaml %.yml %.YAML %.YML,$(MAKECMDGOALS))
OVERRIDES = $(FILES) $(foreach key,$(sort $(typed)),$(call quoted,$(key)=$(value $(key)))) $(ARGS)

.PHONY: sweep train ui install test test-services test-browser lint bench $(FILES)

sweep train ui: .venv/installed
	@$(BIN)/reinforce $@ $(OVERRIDES)

$(FILES):
	@:

install: .venv/installed

test: .venv/installed-dev
	$(BIN)/pytest -n auto $(ARGS)

test-services: .venv/installed-dev .venv/mlflow-2/mlflow
	$(BIN)/pytest -m services $(ARGS)

test-browser: .venv/installed-dev
	$(BIN)/pytest -m browser $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/installed-dev .venv-jax/installed .venv/rltools/rltools
	$(BIN)/python -m benchmarks $(ARGS)

# Keeps a .venv that works, and replaces one whose Python is too old or gone.
.venv/installed: pyproject.toml constraints.txt
	@$(BIN)/python $(IS_SUPPORTED) 2>/dev/null || $(PYTHON) $(IS_SUPPORTED) || { \
		echo "reinforce needs Python 3.11 or later, which $(PYTHON) is not. Name one, as in: make PYTHON=python3.12" >&2; \
		exit 1; }
	@$(BIN)/python $(IS_SUPPORTED) 2>/dev/null || $(PYTHON) -m venv --clear .venv
	@$(BIN)/python -c 'import pip' 2>/dev/null || $(BIN)/python -m ensurepip >&2
	@echo "Installing into .venv. This takes a few minutes, once." >&2
	@$(BIN)/python $(PIP) --constraint constraints.txt --editable ".[render]" >&2
	@touch $@

.venv/installed-dev: .venv/installed
	@$(BIN)/python $(PIP) --constraint constraints.txt --editable ".[dev]" >&2
	@touch $@

# An older server, for one test. It borrows the other libraries.
.venv/mlflow-2/mlflow: | .venv/installed-dev
	@$(BIN)/python $(PIP) --no-deps --upgrade --target $(@D) mlflow==2.22.4 protobuf==5.29.5 sqlalchemy==2.0.44 >&2

# C++ headers, which the benchmark builds with g++ and OpenBLAS (Debian's libopenblas-dev).
.venv/rltools/rltools: | .venv/installed-dev
	@$(BIN)/python $(PIP) --no-deps --upgrade --target $(@D) rltools==2.2.1 >&2

# The JAX peer has an environment of its own, because gymnax needs an older Gymnasium.
.venv-jax/installed: benchmarks/peers/requirements.txt
	@$(PYTHON) -m venv .venv-jax
	@.venv-jax/bin/python $(PIP) --requirement $< >&2
	@touch $@
