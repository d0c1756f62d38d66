"""Behaviour trees as coroutines: very many agents on one thread."""

import typing as _typing

from . import _wiring
from ._agents.agent import Agent
from ._agents.context import Context, Scope
from ._agents.events import Cause, Event, EventKind
from ._agents.fields import changed
from ._agents.groups import Branch, Group
from ._agents.rng import Random
from ._agents.scheduler import Scheduler, Statistics
from ._agents.signal import Signal
from ._agents.timing import Countdown, Pacer
from ._agents.waits import current_agent, next_frame, now, shield, sleep
from ._diagnostics.livelock import LivelockError
from ._diagnostics.where import Activity
from ._hosts.opening import open_scheduler
from ._nodes.chance import Probability, RandomSelector
from ._nodes.cleanup import Ensure, Uninterruptible
from ._nodes.concurrent import Parallel, Race
from ._nodes.guard import BaseGuard, Guard
from ._nodes.leaves import Action, Condition
from ._nodes.loops import Repeater, Retry
from ._nodes.machine import StateMachine
from ._nodes.priority import Priority
from ._nodes.results import ForceFailure, ForceSuccess, Inverter
from ._nodes.sequential import ResumingSequence, Selector, Sequence
from ._nodes.service import Service
from ._nodes.states import State, Transition
from ._nodes.timing import Cooldown, Timeout
from ._nodes.waiting import Wait, WaitForSignal, WaitUntil
from ._trees.node import Node
from ._trees.position import Position
from ._trees.status import Status

if _typing.TYPE_CHECKING:
    # Type checkers know a field by the function that makes it, and this one takes the same arguments.
    from attr import attrib as watched
else:
    from ._agents.fields import watched

__all__ = [
    # Running
    "Agent",
    "Scheduler",
    "open_scheduler",
    "Status",
    "Statistics",
    "LivelockError",
    # For leaves
    "sleep",
    "next_frame",
    "now",
    "current_agent",
    "shield",
    "Random",
    # Events
    "Signal",
    "watched",
    "changed",
    # Nodes
    "Action",
    "Condition",
    "Wait",
    "WaitUntil",
    "WaitForSignal",
    "Sequence",
    "ResumingSequence",
    "Selector",
    "RandomSelector",
    "Probability",
    "Priority",
    "Parallel",
    "Race",
    "Inverter",
    "ForceSuccess",
    "ForceFailure",
    "Repeater",
    "Retry",
    "Timeout",
    "Cooldown",
    "Guard",
    "Service",
    "Ensure",
    "Uninterruptible",
    "StateMachine",
    "State",
    "Transition",
    # For nodes of your own
    "Node",
    "BaseGuard",
    "Context",
    "Scope",
    "Group",
    "Branch",
    "Pacer",
    "Countdown",
    # Looking inside
    "Position",
    "Activity",
    "Event",
    "EventKind",
    "Cause",
]

_wiring.connect()
_wiring.show_as(__name__, __all__, globals())
