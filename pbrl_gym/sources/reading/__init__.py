"""Reading one channel and its interval from a NumPy file, or from any table of text.

`text` decodes the file, `head` finds the table under its preamble, `columns` tells time from
signal, `choice` finds the channel, `body` reads its samples, and `interval` their spacing.
"""

from pathlib import Path

import numpy as np

from pbrl_gym import checks
from pbrl_gym.sources.reading import body, head, text
from pbrl_gym.sources.reading.arrays import Channel, read_array
from pbrl_gym.sources.reading.choice import pick
from pbrl_gym.sources.reading.interval import find_interval
from pbrl_gym.sources.reading.keywords import Keywords
from pbrl_gym.sources.reading.limits import MAX_BYTES, MAX_SAMPLES

__all__ = ["MAX_BYTES", "MAX_SAMPLES", "Channel", "Keywords", "read"]


@np.errstate(all="ignore")  # a wild value is reported by its line
def read(path: Path, keywords: Keywords) -> Channel:
    """The channel that `keywords` ask for."""
    checks.count("the file's size in bytes", path.stat().st_size, 0, MAX_BYTES)
    if not path.is_file():
        raise OSError(f"{path} is not a regular file")
    if _is_npy(path):
        if keywords.for_text:
            raise ValueError(f"{keywords.for_text[0]}= is for text, and this is a .npy file")
        return read_array(np.load(path, mmap_mode="r", allow_pickle=False), [], keywords)
    try:
        return _read_text(path, keywords)
    except UnicodeError as error:
        raise ValueError(f"it is not text in encoding={keywords.encoding!r}: {error}") from error


def _is_npy(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(np.lib.format.MAGIC_PREFIX)) == np.lib.format.MAGIC_PREFIX


def _read_text(path: Path, keywords: Keywords) -> Channel:
    table = head.find_table(text.blocks(path, keywords.encoding), keywords)
    blocks = text.blocks(path, keywords.encoding, skip=table.start)
    if table.is_sideways:
        return read_array(body.read_sideways(blocks, table), table.notes, keywords)
    axis, signal = pick(table.columns, keywords)
    times, values, lines = body.read_samples(blocks, table, axis, signal)
    if values.min() == values.max():
        raise ValueError(
            f"{signal} is constant: every sample from line {lines[0]} to line {lines[-1]} "
            f"is {values[0]:g}"
        )
    own = {note.line: note for note in signal.notes}
    notes = [own.get(note.line, note) for note in table.notes]
    interval = find_interval(axis, times, lambda row: f"line {lines[row]}", notes, keywords)
    return Channel(values, interval, signal.label)
