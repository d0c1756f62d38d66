"""Saves that releases have written, and the game that they are of. Neither may ever be changed.

`python -m tests.saves.released FOLDER` adds a set for a new version of the format.
"""
