"""What all rooms share: errors, values, ports, blackboards, and the built-in types."""
