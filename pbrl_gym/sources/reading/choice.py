"""Which column is the channel that was asked for, and which holds its times."""

from collections.abc import Iterator

from pbrl_gym.sources.reading import vocabulary
from pbrl_gym.sources.reading.columns import Column, find_axes, labelled_axes, rises
from pbrl_gym.sources.reading.keywords import Keywords


def pick(columns: list[Column], keywords: Keywords) -> tuple[Column | None, Column]:
    """The channel's time or index column, if there is one, and the channel."""
    if keywords.time is ...:
        axes = find_axes(columns)
        signal = _signal(columns, axes, keywords.channel)
        return _axis_of(signal, axes), signal
    axis = None if keywords.time is None else _time_column(columns, keywords.time)
    others = [each for each in columns if each is not axis and not each.clock_places]
    if keywords.channel is not None:
        # The caller has said which column is time, so a name may ask for any other.
        named = [each for each in others if each.label == keywords.channel]
        if len(named) == 1:
            return axis, named[0]
    axes = labelled_axes(columns) if axis is None else find_axes(columns)
    passed_over = [each for each in others if each in axes]
    if others and passed_over == others:
        passed_over = []
    passed_over += [each for each in columns if each not in others]
    return axis, _signal(columns, passed_over, keywords.channel)


def _signal(columns: list[Column], axes: list[Column], channel: str | int | None) -> Column:
    channels = [column for column in columns if column not in axes]
    if not channels:
        raise ValueError(
            f"there is no signal, only time or an index in {', '.join(map(str, axes))}: "
            "if one of them is the signal, name the time column with time=, or pass time=None"
        )
    if channel is not None:
        return _channel(channels, channel)
    first_axis = min((axis.place for axis in axes), default=0)
    # A constant before the time column is a run's or a segment's number.
    likely = (each for each in channels if each.place >= first_axis or each.varies)
    return next(likely, channels[0])


def _axis_of(signal: Column, axes: list[Column]) -> Column | None:
    """The nearest axis before the signal, among those that tell the most."""
    # A clock that stands still is the time of the trigger, and a date is too coarse to check.
    axes = [axis for axis in axes if axis.varies or not axis.clock_places]
    axes = [
        axis
        for axis in axes
        if axis.clock_places or not vocabulary.names_date(axis.name) or rises(axis.first_values)
    ]
    axes = [axis for axis in axes if not axis.is_index] or axes
    axes = [axis for axis in axes if axis.varies] or axes
    axes = [axis for axis in axes if not axis.clock_places] or axes
    before = [axis for axis in axes if axis.place < signal.place]
    return before[-1] if before else next(iter(axes), None)


def _time_column(columns: list[Column], time: str | int) -> Column:
    wanted = _as_text(time)
    if wanted.isdecimal():
        place = int(wanted) - 1
        found = [each for each in columns if place in (each.place, *each.clock_places)]
    else:
        found = next(filter(None, _by_name(columns, wanted)), [])
    if len(found) == 1:
        return found[0]
    problem = "more than one" if found else "no"
    raise ValueError(
        f"time={time!r} names {problem} column: counting from 1, they are "
        f"{', '.join(map(str, columns)):.300}"
    )


def _channel(channels: list[Column], channel: str | int) -> Column:
    wanted = _as_text(channel)
    tries = _by_number(channels, int(wanted)) if wanted.isdecimal() else _by_name(channels, wanted)
    found = next(filter(None, tries), [])
    if len(found) == 1:
        return found[0]
    listed = ", ".join(repr(each.name or place) for place, each in enumerate(channels, 1))
    if found:
        raise ValueError(
            f"there is more than one channel {channel!r}: the channels are {listed:.300}; "
            f"pass channel='column {found[0].place + 1}' or the like"
        )
    raise ValueError(f"there is no channel {channel!r}: the channels are {listed:.300}")


def _as_text(column: str | int) -> str:
    return column.strip() if isinstance(column, str) else str(int(column))


def _by_number(channels: list[Column], number: int) -> Iterator[list[Column]]:
    """The matches, best first: names come before positions."""
    yield from _numbered(channels, number)
    yield [
        each
        for position, each in enumerate(channels, 1)
        if position == number and vocabulary.channel_number(each.name, loosely=True) is None
    ]


def _by_name(columns: list[Column], name: str) -> Iterator[list[Column]]:
    """The matches, best first."""
    plain = vocabulary.plain(name)
    yield [each for each in columns if name in (each.name, f"column {each.place + 1}")]
    yield [each for each in columns if vocabulary.plain(each.label) == plain]
    number = vocabulary.channel_number(name)
    # "CH2 filtered" asks for more than a number.
    if number is not None and plain.endswith(str(number)):
        yield from _numbered(columns, number)
        yield [each for each in columns if vocabulary.channel_number(each.source) == number]
    yield [each for each in columns if plain in map(vocabulary.plain, each.aliases)]


def _numbered(columns: list[Column], number: int) -> Iterator[list[Column]]:
    for loosely in (False, True):
        yield [c for c in columns if vocabulary.channel_number(c.name, loosely=loosely) == number]
