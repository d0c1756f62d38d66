"""What PyInstaller finds through the `pyinstaller40` entry point. sapwood itself never imports it."""

from __future__ import annotations

import inspect
import site
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType


def get_hook_dirs() -> list[str]:
    return [str(Path(__file__).parent)]


def modules_needing_source(modules: Mapping[str, CodeType], files: Mapping[str, str]) -> list[str]:
    """Those whose functions a save may have to continue.

    They are the program's own, those of installed packages that use sapwood, and any other that has an
    `async def`, as it may hold a decorator or a helper of a leaf.
    """
    installed = [Path(each).resolve() for each in (*site.getsitepackages(), site.getusersitepackages())]
    users = {_package_of(name) for name, code in modules.items() if _imports_sapwood(code)} | {"sapwood"}
    return [
        name
        for name, code in modules.items()
        if _package_of(name) not in sys.stdlib_module_names
        and (
            _package_of(name) in users
            or not any(map(Path(files[name]).resolve().is_relative_to, installed))
            or any(each.co_flags & inspect.CO_COROUTINE for each in _with_nested(code))
        )
    ]


def _package_of(module: str) -> str:
    return module.partition(".")[0]


def _imports_sapwood(code: CodeType) -> bool:
    return any(_package_of(name) == "sapwood" for each in _with_nested(code) for name in each.co_names)


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)
