"""From a checked project, and the types that users register, to a tree of nodes."""
