"""A checked project to a tree of nodes, with every SubTree expanded."""

import re
from functools import partial
from typing import Any

import attrs

from ... import Action, Condition, Node, Selector, Sequence
from .._model.blackboard import KeyScope
from .._model.errors import TreeFileError
from .._model.values import UNSET, Key
from .._reading.check import CheckedProject
from .._reading.resolve import Use
from .._running.hooks import Hooked, HookedWhile, Hooks
from .._scripts.operators import PLACEHOLDER, Constants
from .builtins import BUILDERS, ticking, ticks_its_children
from .naming import describe_attributes, known_as, shorten
from .site import Site
from .traits import Survey

# A name is all that a stub has to go by. Nav2's RecoveryNode and RoundRobin stop at a child that succeeds.
_TRIES_ALTERNATIVES = re.compile("Recovery|RoundRobin|Fallback|Selector")


def build_tree(project: CheckedProject, tree_id: str, constants: Constants) -> Node[Any]:
    root = project.trees[tree_id].root
    assert root is not None
    return _Builder(Survey(project.trees), constants).build(root, KeyScope(tree_id), ticked=False)


@attrs.frozen
class _Builder:
    survey: Survey
    constants: Constants

    def build(self, use: Use, scope: KeyScope, *, ticked: bool) -> Node[Any]:
        traits = self.survey.bare(use)
        ticked = ticked or "_while" in use.hooks
        ticked_below = ticks_its_children(use, traits, ticked=ticked)
        inner = use.scope_within(scope)
        uses, children = self.survey.children(use), []
        for child in uses:  # not a comprehension, which would double the depth of the stack
            children.append(self.build(child, inner, ticked=ticked_below))
        child_traits = tuple(map(self.survey.whole, uses))
        site = Site(use, scope, self.constants, ticked, traits, tuple(children), child_traits)
        try:
            node = _make(site)
            return (
                _add_hooks(attrs.evolve(site, children=(node,), child_traits=(traits,)))
                if use.hooks
                else node
            )
        except TreeFileError:
            raise
        except ValueError as error:  # registered trees have taken it past the runtime's limits
            raise use.place.refusal(str(error)) from None


def _make(site: Site) -> Node[Any]:
    kind = site.use.type
    if kind.built_in:
        return known_as(kind.name, BUILDERS[kind.name](site), partial(_make, site))
    return (kind.build or _stub)(site)


def _add_hooks(site: Site) -> Node[Any]:
    sources = site.use.hooks
    hooks = Hooks({name: site.script(source) for name, source in sources.items()})
    title = shorten(describe_attributes(sources))
    if "_while" in sources:
        children, _, instant, pure = ticking(site)
        node: Node[Any] = HookedWhile(children, title, instant, pure, hooks)
    else:
        node = Hooked(site.children, title, hooks)
    return known_as("With", node, partial(_add_hooks, site))


def _stub(site: Site) -> Node[Any]:
    """Stands in for a type that nobody registered."""
    for value in site.use.ports.values():
        # Any of its ports may be an output, and the nodes that read the entry should not stumble.
        if isinstance(value, Key) and (slot := site.scope.slot(value.name)).initial is UNSET:
            slot.initial = PLACEHOLDER
    if site.children:
        chain = Selector if _TRIES_ALTERNATIVES.search(site.use.type.name) else Sequence
        return known_as(site.use.type.kind, chain(*site.children, name=site.title))
    return (Condition if site.use.type.kind == "Condition" else Action)(_succeed, name=site.title)


def _succeed(subject: object) -> bool:
    return True
