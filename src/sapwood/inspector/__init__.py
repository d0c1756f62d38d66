"""A live view of a world, in the browser. It needs the extra `web`."""

from ._open import open_inspector

__all__ = ["open_inspector"]
