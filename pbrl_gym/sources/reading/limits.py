"""How large a file may be, and how much of it is looked at to find its layout."""

MAX_SAMPLES = 100_000_000
MAX_BYTES = 4_000_000_000
MAX_COLUMNS = 256
USUAL_LINES = 1_000
"""The lines that show the layout, unless most of them are preamble."""
HEAD_LINES, HEAD_CHARACTERS = 20_000, 2**21
"""The most that is searched for a table."""
