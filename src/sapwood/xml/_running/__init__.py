"""The nodes that sapwood's own cannot stand in for."""
