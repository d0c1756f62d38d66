"""What is read from the frames of a compiled run is what a traced run has."""

from hypothesis import given, settings

from sapwood._diagnostics.frames import progress_of
from tests.core.recipes import CLOCK, SECONDS, all_trees, arrange, build, happenings, only_livelocks
from tests.hosts import Npc, run_on


def progress_by_fiber(agent):
    """As text, since each run has signals of its own."""
    fibers = () if agent.done else agent._state.fiber.family()
    return [{at.id: repr(record) for at, record in progress_of(fiber).items()} for fiber in fibers]


@settings(max_examples=max(200, settings().max_examples))
@given(all_trees, all_trees, happenings)
def test_compiled_and_traced_runs_have_equal_progress_at_every_step(recipe, other_recipe, happenings):
    async def play(stage):
        agent = stage.spawn(build(recipe), Npc(a=True))
        arrange(stage, agent, happenings, other_recipe)
        snapshots = []
        for seconds in [0] + [1] * SECONDS:
            await stage.play(seconds)
            snapshots.append(progress_by_fiber(agent))
        return snapshots

    options = {"on_error": only_livelocks, **CLOCK}
    assert run_on("stepped", play, **options) == run_on("traced", play, **options)
