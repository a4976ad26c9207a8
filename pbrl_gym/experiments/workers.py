"""Spreading work with joblib, on this machine or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pbrl_gym import checks


def spread(
    function: Callable[..., Any],
    tasks: Sequence[tuple[Any, ...]],
    n_jobs: int | None,
    progress: str | None = None,
) -> Iterator[Any]:
    """`function(*task)` for each task, in order, with a progress bar if `progress` names one.

    `n_jobs=None` leaves the choice to `joblib.parallel_config`, and is otherwise one process.
    """
    from joblib import Parallel, delayed
    from tqdm.auto import tqdm

    if n_jobs is not None and checks.count("n_jobs", n_jobs, -1024, 100_000) == 0:
        raise ValueError("n_jobs must not be 0: use 1 for one process, or -1 for every core")
    parallel = Parallel(n_jobs, return_as="generator", batch_size=1)
    results = parallel(delayed(_in_one_process)(function, *task) for task in tasks)
    yield from tqdm(results, progress, len(tasks), disable=progress is None)


def _in_one_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """Dask's backend ignores `n_jobs=1`, and would send a task's own rounds back to the cluster."""
    from joblib import parallel_config

    with parallel_config(backend="sequential"):
        return function(*arguments)


@contextmanager
def cluster(scheduler: str | None) -> Iterator[None]:
    """Run the block's joblib work on the Dask scheduler at this address, if there is one."""
    if scheduler is None:
        yield
        return
    from joblib import parallel_config

    distributed = checks.extra("distributed", "cluster", "--scheduler")
    with distributed.Client(scheduler, timeout=10), parallel_config(backend="dask"):
        yield
