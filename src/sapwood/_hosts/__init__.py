"""Hosts drive a world: by `step()`, or on the clock of trio or asyncio."""
