"""The game server under bad clients and failing agents: `python -m benchmarks.soak`."""
