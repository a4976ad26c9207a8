"""Machine code on disk: one file for each compiled loop, checked before any of it is used.

numba's own files have no checksum, so it would run damaged code. Its index also numbers the
entries, so two processes that write at once can each end up with the other's.
"""

import hashlib
import pickle
from contextlib import suppress
from pathlib import Path
from types import FunctionType

from numba.core.base import BaseContext
from numba.core.caching import FunctionCache, NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from pbrl_gym.files import atomic

_CHECKSUM_BYTES = hashlib.sha256().digest_size


class CheckedCache(FunctionCache):
    """The entry of a function whose `__qualname__` ends in a digest of all that it depends on.

    numba picks the folder. The file is a checksum and then the compiled function.
    """

    def __init__(self, function: FunctionType) -> None:
        super().__init__(function)
        name = function.__qualname__.rpartition(".")[2].replace("<", "").replace(">", "")
        self._path = Path(self.cache_path, f"{name}.nbc")  # Windows allows no "<lambda>"

    def _checksum(self, content: bytes) -> bytes:
        # With the name in it, another entry's file is refused even though it is whole.
        return hashlib.sha256(self._path.name.encode() + content).digest()

    def read(self) -> bytes | None:
        """The entry's content, or None if it is missing or damaged."""
        try:
            stored = self._path.read_bytes()
        except OSError:
            return None
        checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        return content if checksum == self._checksum(content) else None

    def load_overload(self, sig: object, target_context: BaseContext) -> CompileResult | None:
        target_context.refresh()
        content = self.read()
        if content is None:
            return None
        try:
            return self._impl.rebuild(target_context, pickle.loads(content))
        except Exception:  # unpickling imports users' modules, which may raise anything
            return None

    def save_overload(self, sig: object, data: CompileResult) -> None:
        if not self._impl.check_cachable(data):
            return
        # A full disk, or a type that cannot be pickled, only costs the next process its time.
        with suppress(OSError, pickle.PicklingError, TypeError):
            content = dumps(self._impl.reduce(data))
            self._path.unlink(missing_ok=True)  # an unreadable file would pass on its mode
            with atomic(self._path) as file:
                file.write(self._checksum(content) + content)


class NoCache(NullCache):
    """Stands in where there is nowhere to write."""

    def read(self) -> None:
        """There is never an entry."""


def cache_for(function: FunctionType) -> CheckedCache | NoCache:
    """The disk cache of `function`."""
    try:
        return CheckedCache(function)
    except (RuntimeError, OSError, ValueError):  # each is numba's way to say "no folder"
        return NoCache()
