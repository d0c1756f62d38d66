"""A multiplayer game on trio: thousands of monsters, a shopkeeper, and a page to walk about in."""
