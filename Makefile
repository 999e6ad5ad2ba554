PYTHON ?= python3
BIN := .venv/bin
PACKAGES := actors cli envs guidance learners orchestration policies replay reports runs

PROGRAMS := strace:strace redis-server:redis-server chromium:chromium shellcheck:shellcheck

.PHONY: run test bench same-weights lint setup programs

run: setup
	$(BIN)/echelon train hiro AntMaze $(ARGS)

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

# mypy checks nothing unless it sees the folders as one namespace, so it gets them under a link named echelon.
lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	links=$$(mktemp -d) && trap 'rm -r "$$links"' EXIT && ln -s "$(CURDIR)" "$$links/echelon" && cd "$$links" && \
	  echelon/$(BIN)/mypy --config-file echelon/pyproject.toml --cache-dir echelon/.mypy_cache \
	  $(addprefix -p echelon.,$(PACKAGES) benchmarks)

setup: .venv/installed

.venv/installed: EXTRA := dev
.venv-peers/installed: EXTRA := peers
.venv/installed .venv-peers/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --constraint constraints.txt --editable '.[$(EXTRA)]'
	touch $@
