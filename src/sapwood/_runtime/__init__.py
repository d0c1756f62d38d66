"""The core: fibers, timers, scopes and the tree walk. It does no I/O and reads no game clock."""
