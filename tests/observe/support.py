from sapwood import Action, Guard, Priority
from sapwood.testing import scripted
from tests.hosts import is_a

# Each piece means something to a terminal, HTML, XML, Mermaid or dot.
AWKWARD = '<b id="x">&amp;</b> "] --> n9["x `y` %%{init}%% $$z$$ #35; \\N \\" \x1b[31m\n\u202e木'


def flee_or_patrol(cleanup=0):
    flee = Guard(scripted("Flee", 2), when=is_a, watch="a", name="danger")
    return Priority(flee, scripted("Patrol", 10, cleanup=cleanup))


def set_a(value):
    return Action(lambda npc: setattr(npc, "a", value))


def story(events):
    return " ".join(f"{event.kind.value}:{event.position.node.label}@{event.time:g}" for event in events)
