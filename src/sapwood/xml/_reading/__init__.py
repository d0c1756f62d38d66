"""From text to a checked project."""
