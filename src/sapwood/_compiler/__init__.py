"""Fuses a piece of a tree into one coroutine function."""
