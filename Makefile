PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
LINKS := .venv/links
PACKAGES := $(filter-out api,$(patsubst %/__init__.py,%,$(wildcard */__init__.py)))

PROGRAMS := strace:strace redis-server:redis-server chromium:chromium shellcheck:shellcheck

# uv compiles nothing, so without a cache each process that a test starts would compile torch again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: check fast-tests run test bench same-weights lint setup programs

run: setup
	$(BIN)/echelon train hiro AntMaze $(ARGS)

# Needs no system package and no network.
check:
	$(MAKE) --no-print-directory --output-sync -j 2 lint fast-tests

fast-tests: setup
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow" $(ARGS)

test:
	$(MAKE) --no-print-directory -j 2 lint programs
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder $(ARGS)

# The peers get an environment of their own, since what they install would slow Echelon's start.
bench: .venv-peers/installed
	.venv-peers/bin/python -m benchmarks $(ARGS)

# Does the working tree learn exactly what the commit BASE does?
BASE ?= HEAD
same-weights: setup
	$(BIN)/python -m benchmarks.same_weights $(BASE) $(ARGS)

# The programs that tests start, as PROGRAM:PACKAGE.
programs:
	@missing=; for each in $(PROGRAMS); do command -v $${each%:*} >/dev/null || missing="$$missing $${each#*:}"; done; \
	  [ -z "$$missing" ] || { echo "Installing for the tests:$$missing"; [ "$$(id -u)" = 0 ] || sudo=sudo; \
	  $$sudo apt-get update -qq && $$sudo apt-get install -qq -y --no-install-recommends $$missing >/dev/null; }

# The import rules and mypy have to see the folders as they are installed, so they get a tree of links.
lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf $(LINKS) && mkdir -p $(LINKS)/echelon
	ln -s $(abspath api/__init__.py $(PACKAGES)) $(LINKS)/echelon
	ln -s $(abspath benchmarks) $(LINKS)
	cd $(LINKS) && ../../$(BIN)/lint-imports ../../pyproject.toml --no-cache --no-logo
	cd $(LINKS) && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache -p echelon -p benchmarks

setup: .venv/installed

.venv/installed: EXTRA := dev
.venv-peers/installed: EXTRA := peers
.venv/installed .venv-peers/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --constraint constraints.txt uv  # which unpacks torch in a third of pip's time
	$(@D)/bin/uv pip install --quiet --python $(@D) --constraint constraints.txt --editable '.[$(EXTRA)]'
	touch $@
