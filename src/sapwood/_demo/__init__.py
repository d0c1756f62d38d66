"""The world of `sapwood demo`: two clans of monsters. It uses only sapwood's public names."""
