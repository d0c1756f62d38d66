"""A classic engine with tick() and RUNNING, which shares nothing with sapwood. One tick is a second."""

import itertools

from tests.core.recipes import capped

RUNNING = "running"


class Engine:
    def __init__(self, recipe):
        self.now = 0
        self.log = []
        self.numbers = itertools.count()
        self.root = self.make(recipe)

    def run(self, seconds):
        for self.now in range(seconds + 1):
            if (result := self.root.tick()) is not RUNNING:
                return result
        return None

    def make(self, recipe):
        match recipe:
            case "leaf", seconds, results, _, _:
                return Leaf(self, f"L{next(self.numbers)}", seconds, results)
            case "Sequence" | "Selector" as kind, children:
                return Chain(list(map(self.make, children)), go_on=kind == "Sequence")
            case "OneOf", children, chosen:
                return list(map(self.make, children))[chosen % len(children)]
            case "Parallel", children, successes, failures:
                return Parallel(
                    list(map(self.make, children)), capped(successes, children), capped(failures, children)
                )
            case "Inverter", child:
                return Inverter(self.make(child))
            case "Repeater", child, times, on_success, on_failure:
                return Loop(self, self.make(child), times, {True: on_success, False: on_failure}, True)
            case "Retry", child, times:
                return Loop(self, self.make(child), times, {True: True, False: False}, False)
            case "Timeout", child, seconds:
                return Timeout(self, self.make(child), seconds)


class Leaf:
    def __init__(self, engine, name, seconds, results):
        self.engine, self.name, self.seconds = engine, name, seconds
        self.results = itertools.chain(results, itertools.repeat(results[-1]))
        self.end = None

    def note(self, mark):
        self.engine.log.append(f"{mark}{self.name}@{self.engine.now}")

    def tick(self):
        if self.end is None:
            self.end = self.engine.now + self.seconds
            self.note("+")
        if self.engine.now < self.end:
            return RUNNING
        self.end, result = None, next(self.results)
        self.note("=" if result else "-")
        return result

    def halt(self):
        if self.end is not None:
            self.end = None
            self.note("x")


class Chain:
    def __init__(self, children, go_on):
        self.children, self.go_on, self.index = children, go_on, 0

    def tick(self):
        result = self.go_on
        while result is self.go_on and self.index < len(self.children):
            result = self.children[self.index].tick()
            if result is RUNNING:
                return RUNNING
            self.index += 1
        self.halt()
        return result

    def halt(self):
        self.index = 0
        for child in self.children:
            child.halt()


class Parallel:
    def __init__(self, children, successes, failures):
        self.children, self.successes, self.failures = children, successes or len(children), failures
        self.halt()

    def tick(self):
        self.results = [
            child.tick() if result is RUNNING else result
            for child, result in zip(self.children, self.results, strict=True)
        ]
        won, lost = self.results.count(True), self.results.count(False)
        hopeless = len(self.children) - lost < self.successes or (self.failures and lost >= self.failures)
        if won < self.successes and not hopeless:
            return RUNNING
        self.halt()
        return won >= self.successes

    def halt(self):
        self.results = [RUNNING] * len(self.children)
        for child in self.children:
            child.halt()


class Inverter:
    def __init__(self, child):
        self.child, self.halt = child, child.halt

    def tick(self):
        result = self.child.tick()
        return RUNNING if result is RUNNING else not result


class Loop:
    def __init__(self, engine, child, times, stops, exhausted):
        self.engine, self.child, self.times = engine, child, times
        self.stops, self.exhausted = stops, exhausted
        self.halt()

    def tick(self):
        while self.passes != self.times:
            fresh, self.in_pass = not self.in_pass, True
            result = self.child.tick()
            if result is RUNNING:
                return RUNNING
            self.passes, self.in_pass = self.passes + 1, False
            if self.stops[result]:
                self.halt()
                return result
            if self.times is None and fresh:
                return RUNNING
        self.halt()
        return self.exhausted

    def halt(self):
        self.passes, self.in_pass = 0, False
        self.child.halt()


class Timeout:
    def __init__(self, engine, child, seconds):
        self.engine, self.child, self.seconds, self.deadline = engine, child, seconds, None

    def tick(self):
        if self.deadline is None:
            self.deadline = self.engine.now + self.seconds
        result = self.child.tick()
        if result is RUNNING and self.engine.now < self.deadline:
            return RUNNING
        self.halt()
        return result is True

    def halt(self):
        self.deadline = None
        self.child.halt()
