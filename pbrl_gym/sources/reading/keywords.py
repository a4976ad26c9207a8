"""What the caller says about a file, checked once."""

from dataclasses import dataclass
from types import EllipsisType

from pbrl_gym import checks


@dataclass(frozen=True)
class Keywords:
    """The keywords of `Recording.from_file`. Those left at their defaults are worked out."""

    channel: str | int | None = None
    interval: float | None = None
    time: str | int | EllipsisType | None = ...
    delimiter: str | None = None
    decimal: str | None = None
    skip_rows: int | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        _check_column("channel", self.channel)
        if self.time is not ...:
            _check_column("time", self.time)
        if self.interval is not None:
            checks.number("interval", self.interval, 0, strict=True)
        if self.decimal is not None:
            checks.choice("decimal", self.decimal, (".", ","))
        if self.delimiter is not None:
            _check_delimiter(self.delimiter)
        if self.skip_rows is not None:
            checks.count("skip_rows", self.skip_rows)
        if self.encoding is not None:
            _check_encoding(self.encoding)

    @property
    def for_text(self) -> list[str]:
        """The names of those given that only text can obey."""
        names = ("delimiter", "decimal", "skip_rows", "encoding")
        return [name for name in names if getattr(self, name) is not None]


def _check_column(name: str, column: str | int | None) -> None:
    if isinstance(column, list | tuple):
        raise TypeError(f"{name} must be one name or number, not {column!r}")
    if column is not None and not isinstance(column, str):
        checks.count(name, column)


def _check_delimiter(delimiter: str) -> None:
    if not isinstance(delimiter, str):
        raise TypeError(f"delimiter must be a string, not {delimiter!r}")
    if len(delimiter) != 1 or delimiter.isalnum() or delimiter in '.+-"\r\n\0':
        raise ValueError(
            f"delimiter must be one character that is no part of a number, not {delimiter!r}"
        )
    if not delimiter.isascii():
        raise ValueError(f"delimiter must be an ASCII character, not {delimiter!r}")


def _check_encoding(encoding: str) -> None:
    if not isinstance(encoding, str):
        raise TypeError(f"encoding must be a string, not {encoding!r}")
    try:
        "".encode(encoding)
    except LookupError:
        raise ValueError(
            f"encoding must name a text encoding, such as 'cp1252' or 'gbk', not {encoding!r}"
        ) from None
