"""How large a project may be. Each limit is far above what real files need."""

MAX_BYTES = 16 * 2**20  # a file together with its includes
MAX_FILES = 1000
MAX_INCLUDE_DEPTH = 64
MAX_NODES = 200_000  # both as written and with every SubTree expanded
MAX_DEPTH = 256  # with every SubTree expanded
MAX_SCRIPT_LENGTH = 20_000
MAX_SCRIPT_DEPTH = 100
MAX_TEXT_LENGTH = 2**24  # of a string that a script builds
