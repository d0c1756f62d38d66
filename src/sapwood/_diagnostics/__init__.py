"""Reports on running fibers: where they are, who blocks the thread, who holds time still."""
