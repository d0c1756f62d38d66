"""Runs a coroutine unbroken, and again with a copy taking over at every await."""

import copy
import itertools
import linecache
import textwrap
import types

from sapwood._frames import Unresumable, point_of, read, resume

story = []
_serial = itertools.count()


def say(*words):
    story.append(repr(words))
    return words[-1]


class Pause:
    """The only thing that really suspends. It is its own iterator, so `cr_await` gives it back."""

    def __init__(self, label=None):
        self.label = label

    def __await__(self):
        return self

    def __next__(self):
        return self.label

    def send(self, value):
        raise StopIteration(value)


class Manager:
    def __init__(self, name, swallows=False):
        self.name, self.swallows = name, swallows

    def __repr__(self):
        return f"Manager({self.name})"

    def __enter__(self):
        return say("enter", self.name)

    def __exit__(self, kind, error, traceback):
        say("exit", self.name, error)
        return self.swallows

    async def __aenter__(self):
        say("aenter", self.name)
        return await Pause("aenter")

    async def __aexit__(self, kind, error, traceback):
        del traceback  # which cannot be copied
        say("aexit", self.name, error, await Pause("aexit"))
        return self.swallows


class Count:
    """Starts again whenever a loop asks it for an iterator."""

    def __init__(self, stop):
        self.stop = stop

    def __iter__(self):
        self.at = say("iter", 0)
        return self

    __aiter__ = __iter__

    def __next__(self):
        self.at += 1
        if self.at > self.stop:
            raise StopIteration
        return say("next", self.at)

    async def __anext__(self):
        self.at += 1
        await Pause("anext")
        if self.at > self.stop:
            raise StopAsyncIteration
        return say("anext", self.at)


async def helper(label):
    return 1 + await Pause(label)


def module_from(source):
    """A module whose text is only in linecache."""
    source = textwrap.dedent(source)
    filename = f"<frames {next(_serial)}>"
    linecache.cache[filename] = len(source), None, source.splitlines(keepends=True), filename
    module = types.ModuleType(filename)
    vars(module).update(say=say, Pause=Pause, Manager=Manager, Count=Count, helper=helper)
    exec(compile(source, filename, "exec", dont_inherit=True), vars(module))
    return module


def read_chain(coroutine):
    frames = []
    while isinstance(coroutine, types.CoroutineType):
        point, function, variables, held = read(coroutine)
        frames.append((function, point.number, point.fingerprint, variables, held))
        coroutine = coroutine.cr_await
    return frames, coroutine


def resume_chain(frames, awaited):
    for function, number, fingerprint, variables, held in reversed(frames):
        awaited = resume(function, point_of(function, number, fingerprint), variables, held, awaited)
    return awaited


def run(function, *, takeover=None, throws=None, skips=(), refusals=None):
    """The story of one run. `takeover` copies what was read, for a twin to go on with, but not at `skips`."""
    story.clear()
    coroutine, replaced = function(), []
    try:
        label = coroutine.send(None)
        for step in itertools.count(1):
            say("at", label)
            if takeover:
                try:
                    state = read_chain(coroutine)
                except Unresumable as reason:
                    if refusals is None:
                        raise
                    refusals.append(str(reason))
                    state = None
                if state and step not in skips:
                    twin, told = resume_chain(*takeover(state)), len(story)
                    assert twin.send(None) == label
                    assert len(story) == told
                    replaced.append(coroutine)  # dropping it now would run its cleanups
                    coroutine = twin
            label = coroutine.throw(throws[step](step)) if step in (throws or ()) else coroutine.send(step)
    except StopIteration as end:
        say("returned", end.value)
    except (LookupError, ArithmeticError, NameError) as error:
        say("raised", error, error.__cause__, error.__context__)
    told = list(story)
    for each in replaced:
        discard(each)
    return told


def discard(coroutine):
    """End a coroutine whose cleanups may await."""
    while coroutine.cr_frame is not None:
        try:
            coroutine.throw(SystemExit())
        except BaseException:
            continue


def shared(value):
    """A takeover without a copy, for what `deepcopy` cannot do."""
    return value


def deep(value):
    memo = {}
    copied = copy.deepcopy(value, memo)
    for original in memo.get(id(memo), ()):
        if isinstance(original, BaseException):  # whose links `deepcopy` drops
            memo[id(original)].__context__ = original.__context__
            memo[id(original)].__cause__ = original.__cause__
    return copied
