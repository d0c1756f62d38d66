"""Trees as files, in the XML format of BehaviorTree.CPP and its editor Groot2."""

from .._wiring import show_as as _show_as
from . import _saving as _saving
from ._blackboard import blackboard
from ._check import Report
from ._errors import Problem, TreeFileError, TreeRunError
from ._load import check, load, loads
from ._ports import InOut, Input, Output
from ._registry import Registry
from ._reload import TreeFile
from ._write import dumps

__all__ = [
    "load",
    "loads",
    "dumps",
    "check",
    "Report",
    "Problem",
    "TreeFile",
    "Registry",
    "Input",
    "Output",
    "InOut",
    "blackboard",
    "TreeFileError",
    "TreeRunError",
]

_show_as(__name__, __all__, globals())
