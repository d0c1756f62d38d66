"""Puts source files into a frozen program that saves, since a leaf is continued from its source."""

from pathlib import PurePath
from typing import Any

from sapwood._pyinstaller import modules_needing_source


def hook(api: Any) -> None:
    graph = api.module_graph.iter_graph()
    nodes = {node.identifier: node for node in graph if type(node).__name__ in ("SourceModule", "Package")}
    nodes = {name: node for name, node in nodes.items() if node.code and node.filename.endswith(".py")}
    files = {name: node.filename for name, node in nodes.items()}
    for name in modules_needing_source({name: node.code for name, node in nodes.items()}, files):
        folders = name.split(".") if PurePath(files[name]).name == "__init__.py" else name.split(".")[:-1]
        api.add_datas([(files[name], str(PurePath(*folders)))])
    api.add_datas([(script, ".") for script in api.analysis.inputs])
