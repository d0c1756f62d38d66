"""Behaviour trees as coroutines: very many agents on one thread."""

from ._hosts import open_scheduler
from ._nodes.chance import Probability, RandomSelector
from ._nodes.cleanup import Ensure, Uninterruptible
from ._nodes.concurrent import Parallel, Race, Service
from ._nodes.guard import Guard
from ._nodes.leaves import Action, Condition
from ._nodes.loops import Repeater, Retry
from ._nodes.machine import StateMachine
from ._nodes.priority import Priority
from ._nodes.results import ForceFailure, ForceSuccess, Inverter
from ._nodes.sequential import ResumingSequence, Selector, Sequence
from ._nodes.states import State, Transition
from ._nodes.timing import Cooldown, Timeout
from ._nodes.waiting import Wait, WaitForSignal, WaitUntil
from ._runtime.agent import Agent
from ._runtime.context import Context
from ._runtime.events import Cause, Event, EventKind
from ._runtime.fields import changed, watched
from ._runtime.livelock import LivelockError
from ._runtime.node import Node
from ._runtime.position import Position
from ._runtime.scheduler import Scheduler, Statistics
from ._runtime.signals import Signal
from ._runtime.status import Status
from ._runtime.waits import current_agent, next_frame, now, shield, sleep
from ._runtime.where import Activity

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
    # Events
    "Signal",
    "watched",
    "changed",
    # Nodes
    "Node",
    "Context",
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
    # Looking inside
    "Position",
    "Activity",
    "Event",
    "EventKind",
    "Cause",
]
