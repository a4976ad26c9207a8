"""The finished work of one job, kept as a file for each result."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import TracebackType
from typing import Self, TypeVar, cast

from pbrl_gym.experiments.resuming import entry
from pbrl_gym.experiments.resuming.code_version import installation
from pbrl_gym.experiments.resuming.fingerprint import UnidentifiableError, fingerprint
from pbrl_gym.files import PathLike, require_writable

T = TypeVar("T")
_PREFIX, _SUFFIX = "unfinished-", ".entry"
_NAME_LENGTH = 24


class Journal:
    """Results by key, where a key says which piece of the job gave the result.

    Args:
        folder: The job's own folder. With None, nothing is kept.
        records: The named tuples and dataclasses that a result may hold.
    """

    def __init__(self, folder: Path | None = None, records: tuple[type, ...] = ()) -> None:
        self.folder = folder
        self._records = records
        self._has_warned = False

    def read(self, key: object) -> object | None:
        """The result kept for `key`, or None if there is none or it is damaged."""
        if self.folder is None:
            return None
        with suppress(OSError, ValueError, TypeError, LookupError):
            path = self.folder / _file_name(key)
            data = path.read_bytes()
            if entry.is_whole(_label(path), data):
                return entry.decode(data, self._records)
        return None

    def write(self, key: object, result: object) -> None:
        """Keep a result. If that fails, say so once: the job itself can still finish."""
        if self.folder is None:
            return
        try:
            path = self.folder / _file_name(key)
            data = entry.encode(_label(path), result)
            self.folder.mkdir(parents=True, exist_ok=True)
            # The checksum exposes a write that was cut short, so no time is spent on syncing.
            path.write_bytes(data)
        except (OSError, ValueError, TypeError) as error:
            if not self._has_warned:
                _say(f"Some finished work cannot be kept in {self.folder}: {error}")
            self._has_warned = True

    def once(self, key: object, compute: Callable[[], T]) -> T:
        """The result kept for `key`, or else `compute()`, which is then kept."""
        result = self.read(key)
        if result is None:
            result = compute()
            self.write(key, result)
        return cast(T, result)

    def files(self) -> list[Path]:
        """The entries, whole or not."""
        return [] if self.folder is None else list(self.folder.glob(f"*{_SUFFIX}"))

    def count(self) -> int:
        """The number of whole entries."""
        whole = 0
        for path in self.files():
            with suppress(OSError):
                whole += entry.is_whole(_label(path), path.read_bytes())
        return whole

    def remove(self) -> None:
        """Delete the entries, and their folder if it holds nothing else."""
        for path in self.files():
            with suppress(OSError):
                path.unlink()
        if self.folder is not None:
            with suppress(OSError):
                self.folder.rmdir()


class Checkpoint:
    """A folder in which jobs keep their finished work, until this block ends without an error.

    Pass it as `checkpoint=`, and save the result inside the block.
    """

    def __init__(self, folder: PathLike) -> None:
        self._folder = Path(folder)
        self._journals: list[Journal] = []
        require_writable(self._folder)

    def journal(self, inputs: object, records: tuple[type, ...]) -> Journal:
        """The journal of the job with these inputs, which no other job shares."""
        try:
            digest = fingerprint((inputs, installation()))
        except UnidentifiableError as error:
            _say(f"Finished work will not be kept, because {error}.")
            return Journal()
        folder = self._folder / f"{_PREFIX}{digest[:_NAME_LENGTH]}"
        # Absolute, since an environment may change the working directory.
        journal = Journal(folder.absolute(), records)
        if count := journal.count():
            _say(f"Carrying on from {count:,} finished result{'s' * (count > 1)} kept in {folder}")
        elif not self._journals and any(set(self._folder.glob(f"{_PREFIX}*")) - {folder}):
            _say(
                f"Starting afresh: the unfinished work in {self._folder} is from other arguments, "
                "code or versions, and is left as it is."
            )
        self._journals.append(journal)
        return journal

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if error is None:
            for journal in self._journals:
                journal.remove()
        elif any(journal.files() for journal in self._journals):
            error.add_note(f"Finished work is kept in {self._folder}: run it again to carry on.")


@contextmanager
def journal_in(
    checkpoint: PathLike | Checkpoint | None, inputs: object, records: tuple[type, ...] = ()
) -> Iterator[Journal]:
    """The journal for a function's `checkpoint=`. `inputs` are all that its results depend on."""
    if checkpoint is None:
        yield Journal()
        return
    with ExitStack() as stack:
        if not isinstance(checkpoint, Checkpoint):
            if not (isinstance(checkpoint, str) or hasattr(checkpoint, "__fspath__")):
                raise TypeError(f"checkpoint must be a folder's path, not {checkpoint!r:.60}")
            checkpoint = stack.enter_context(Checkpoint(checkpoint))
        yield checkpoint.journal(inputs, records)


def _file_name(key: object) -> str:
    return fingerprint(key)[:_NAME_LENGTH] + _SUFFIX


def _label(path: Path) -> str:
    """The job and the key. The checksum covers them, so a misplaced entry counts as damaged."""
    return f"{path.parent.name}/{path.name}"


def _say(line: str) -> None:
    with suppress(OSError):  # a closed terminal is no reason to stop
        print(line, file=sys.stderr, flush=True)
