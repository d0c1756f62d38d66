"""Agents and schedulers: trees run on the kernel, and the public faces of its parts."""
