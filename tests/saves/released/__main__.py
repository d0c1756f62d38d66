import json
import sys
from pathlib import Path

from sapwood import Scheduler
from sapwood.saves import pack, save
from sapwood.zones import Zones

from . import ferry, game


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
    with Zones(ferry.BANKS, ferry.populate, ferry.catalog, seed=1) as zones:
        zones.step(ferry.SAVED_AT)
        zones.save(folder / "zones.sav", strict=True)
        (folder / "zones.json").write_text(json.dumps(ferry.rest_of_story(zones), indent=1) + "\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
