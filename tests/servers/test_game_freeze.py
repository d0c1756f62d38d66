"""After the server has stood still, the game goes on from where it was."""

import trio

from examples.game_server.realm import Realm
from sapwood import open_scheduler

from .test_game_rules import WILDS, add_monster, add_player


async def test_the_time_of_a_freeze_is_not_played(mock_clock):
    async with open_scheduler() as world:
        realm = Realm(world, monsters=0)
        walker, fighter = add_player(realm, -WILDS, heading=1), add_player(realm, WILDS)
        add_monster(realm, WILDS + 10)
        await world.settle()
        mock_clock.jump(5)
        while world.now == 0 or world.statistics().lag:
            await trio.lowlevel.checkpoint()
        assert world.now == 0.1 and abs(walker.place + WILDS) < 20 and fighter.health == 100
        mock_clock.jump(0.5)
        await world.settle()
        assert world.now == 0.6 and abs(walker.place + WILDS) > 100
