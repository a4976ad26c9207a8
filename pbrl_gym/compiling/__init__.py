"""Compiling with numba, under a disk cache that cannot go stale and is checked before use.

numba does not cache a function that takes other functions, and does not notice when a callee in
another file changes. So a loop is written as a *template*: a plain function that calls globals.
`bind` copies it with those globals filled in, and names the copy after a digest of everything it
can reach. A changed kernel gives a new name, and so a new cache entry.
"""

from pbrl_gym.compiling.binding import bind, fill
from pbrl_gym.compiling.digests import digest
from pbrl_gym.compiling.kernels import kernel, routine
from pbrl_gym.compiling.machine import machine

__all__ = ["bind", "digest", "fill", "kernel", "machine", "routine"]
