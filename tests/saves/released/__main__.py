import json
import sys
from pathlib import Path

from sapwood import Scheduler
from sapwood.saves import pack, save

from . import game


def write(folder):
    folder.mkdir()
    with Scheduler(seed=1) as world:
        agents = game.begin(world)
        for time in game.SAVED_AT:
            game.play_to(world, time)
            save(world, folder / f"world at {time}.sav", game.CATALOG, state=agents, strict=True)
        game.play_to(world, game.END)
        (folder / "story.json").write_text(json.dumps(game.story(agents), indent=1) + "\n")
    with Scheduler(seed=1) as world:
        agent = world.spawn(game.TREES["loops"], game.Actor("traveller"), name="traveller")
        game.play_to(world, 1)
        (folder / "agent.sav").write_bytes(pack(agent, game.CATALOG, strict=True))


if __name__ == "__main__":
    write(Path(sys.argv[1]))
