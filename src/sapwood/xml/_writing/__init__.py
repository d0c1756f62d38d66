"""Trees and node types as XML."""
