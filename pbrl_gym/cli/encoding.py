"""Printing to a stream that lacks some characters, as redirected output does on Windows."""

import codecs
import io
import sys
import unicodedata

_HANDLER = "pbrl_gym.spell_out"
_SYMBOLS = {"±": "+/-", "×": "x", "−": "-", "–": "-", "≥": ">=", "≤": "<=", "µ": "u", "₀": "0"}


def spell_out_missing_characters() -> None:
    """Make the standard streams write "sigma" where their encoding has no "σ", and never fail."""
    codecs.register_error(_HANDLER, _spell_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=_HANDLER)


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeEncodeError):
        raise error
    missing = error.object[error.start : error.end]
    return "".join(map(_in_ascii, missing)), error.end


def _in_ascii(character: str) -> str:
    if character in _SYMBOLS:
        return _SYMBOLS[character]
    name = unicodedata.name(character, "").split()
    if len(name) == 4 and name[0] == "GREEK" and name[2] == "LETTER":
        return name[3].lower() if name[1] == "SMALL" else name[3].title()
    return character.encode("ascii", "backslashreplace").decode()
