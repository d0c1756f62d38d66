"""What the shop sells."""

import attrs

from .realm import FULL_HEALTH, Player


@attrs.frozen
class Ware:
    """Raises one of a player's attributes to a level."""

    attribute: str
    level: int

    def helps(self, player: Player) -> bool:
        return getattr(player, self.attribute) < self.level

    def give_to(self, player: Player) -> None:
        setattr(player, self.attribute, self.level)


WARES = {"potion": Ware("health", FULL_HEALTH), "sword": Ware("damage", 20), "boots": Ware("speed", 260)}
