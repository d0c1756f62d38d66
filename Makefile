PYTHON ?= python3

.PHONY: demo test test-3.14 test-uvloop test-lowest lint bench soak game clean

demo: .venvs/demo/installed
	.venvs/demo/bin/sapwood demo $(ARGS)

test: .venvs/test/installed
	.venvs/test/bin/python -m pytest $(ARGS)

test-3.14: .venvs/3.14/installed
	.venvs/3.14/bin/python -m pytest tests/core tests/xml tests/frames tests/objects tests/saves \
		tests/servers/test_asyncio.py $(ARGS)
	.venvs/3.14/bin/python -W error -m tests.servers.asyncio_cases uvloop

test-uvloop: .venvs/uvloop/installed
	.venvs/uvloop/bin/python -W error -m tests.servers.asyncio_cases uvloop

# The core uses only attrs and trio. The other files are there for lark, click, rich and the web extra.
test-lowest: .venvs/lowest/installed
	.venvs/lowest/bin/python -m pytest tests/core tests/xml/test_scripts.py tests/xml/test_commands.py \
		tests/demo/test_command.py tests/saves/test_cases.py tests/saves/test_released.py $(ARGS)

lint: .venvs/test/installed
	.venvs/test/bin/ruff check .
	.venvs/test/bin/ruff format --check .
	.venvs/test/bin/mypy

bench: .venvs/bench/installed
	.venvs/bench/bin/python -m benchmarks $(ARGS)

soak: .venvs/examples/installed
	.venvs/examples/bin/python -m benchmarks.soak $(ARGS)

game: .venvs/examples/installed
	.venvs/examples/bin/python -m examples.game_server $(ARGS)

clean:
	rm -rf .venvs

# Being on the PATH is not enough: pyenv has shims for versions that are not selected.
.venvs/3.14/installed: pyproject.toml
	rm -rf $(@D)
	if python3.14 -V >/dev/null 2>&1; then python3.14 -m venv $(@D); \
	elif command -v micromamba >/dev/null; then \
		micromamba create -y -q -p $(abspath $(@D)) --override-channels -c conda-forge python=3.14 pip; \
	else echo "Put python3.14 or micromamba on the PATH." >&2; exit 1; fi
	$(@D)/bin/python -m pip install --quiet --editable ".[test-library]" uvloop
	touch $@

.venvs/uvloop/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable . uvloop
	touch $@

# Resolved apart from the test tools, which state no lowest versions.
.venvs/lowest/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet uv
	$(@D)/bin/python -m uv pip compile pyproject.toml --quiet --extra web --resolution lowest-direct \
		--no-deps --output-file $(@D)/lowest.txt
	$(@D)/bin/python -m pip install --quiet --requirement $(@D)/lowest.txt --editable ".[test-library]"
	touch $@

# Each other environment is named after the extra that it installs; the demo's has the web inspector too.
.venvs/%/installed: pyproject.toml
	$(PYTHON) -m venv .venvs/$*
	.venvs/$*/bin/python -m pip install --quiet --editable ".[$(subst demo,all,$*)]"
	touch $@
