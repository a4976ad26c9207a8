"""Compiling with numba, under a disk cache that cannot go stale and is checked before use.

numba does not cache a function that takes other functions, and does not notice when a callee in
another file changes. So a loop is written as a *template*: a plain function that calls globals.
`bind` copies it with those globals filled in, and names the copy after a digest of everything it
can reach. A changed kernel gives a new name, and so a new cache entry.
"""

from pbrl_gym.jit.binding import UNBOUND, Compiled, bind, fill
from pbrl_gym.jit.digests import digest
from pbrl_gym.jit.kernels import DISABLED, is_kernel, kernel, plain, routine
from pbrl_gym.jit.machine import machine

__all__ = [
    "DISABLED",
    "UNBOUND",
    "Compiled",
    "bind",
    "digest",
    "fill",
    "is_kernel",
    "kernel",
    "machine",
    "plain",
    "routine",
]
