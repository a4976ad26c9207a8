"""A file's text, in blocks of whole lines."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import webencodings

BINARY = (
    "this is a binary file, neither text nor .npy: export the waveform as CSV, or save the "
    "spreadsheet as 'CSV UTF-8'; if it is text, pass encoding="
)
_BLOCK_BYTES = 2**21
# NUL is left out: a logger that loses power leaves NULs among good lines.
_CONTROL = r"[\x01-\x08\x0e-\x19\x1c-\x1f]"
_CONTROL_CLUSTER = re.compile(rf"{_CONTROL}(?:.{{0,16}}{_CONTROL}){{2}}")


def blocks(path: Path, encoding: str | None, skip: int = 0) -> Iterator[str]:
    """The lines after the first `skip`, many at a time. Each ends in a line feed."""
    for block in _whole_lines(_decoded(path, encoding)):
        if skip:
            *skipped, block = block.split("\n", skip)
            skip -= len(skipped)
        if block:
            yield block


def require_text(opening: str) -> None:
    """Refuse a file whose `opening` has control characters close together, as no text does."""
    if _CONTROL_CLUSTER.search(opening, 0, 2**16):
        raise ValueError(BINARY)


def _decoded(path: Path, encoding: str | None) -> Iterator[str]:
    with path.open("rb") as file:
        chunks = iter(partial(file.read, _BLOCK_BYTES), b"")
        if encoding is None:
            # The Encoding Standard's "decode". Guessing a code page from a label or two reads
            # "µs" as Chinese, and bytes that are not UTF-8 cannot pass for a digit.
            yield from webencodings.iter_decode(chunks, webencodings.UTF8)[0]
        else:
            yield from codecs.iterdecode(chunks, encoding)


def _whole_lines(pieces: Iterable[str]) -> Iterator[str]:
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    unfinished: list[str] = []
    for piece in pieces:
        # Python's "utf-8" and "utf-16-le" leave a byte-order mark in the text.
        translated = line_ends.decode(piece.removeprefix("\ufeff"))
        lines, end, rest = translated.rpartition("\n")
        if end:
            yield "".join([*unfinished, lines, end])
            unfinished.clear()
        unfinished.append(rest)
    if any(unfinished):
        yield "".join([*unfinished, "\n"])
