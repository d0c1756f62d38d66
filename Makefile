PYTHON ?= python3

.PHONY: demo test lint bench soak game clean

demo: .venvs/demo/installed
	.venvs/demo/bin/sapwood demo $(ARGS)

test: .venvs/test/installed
	.venvs/test/bin/python -m pytest $(ARGS)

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

# Each environment is named after the extra that it installs; the demo's has the web inspector too.
.venvs/%/installed: pyproject.toml
	$(PYTHON) -m venv .venvs/$*
	.venvs/$*/bin/python -m pip install --quiet --editable ".[$(subst demo,all,$*)]"
	touch $@
