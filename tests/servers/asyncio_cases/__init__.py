"""asyncio code in leaves. The cases need no pytest, so that other versions of Python can run them too."""

from . import races, usage, waits

__all__ = ["races", "usage", "waits"]
