"""Which objects belong to the program, what they held at start-up, and how a save finds them again."""
