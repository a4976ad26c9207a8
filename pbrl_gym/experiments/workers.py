"""Spreading work with joblib, on this machine or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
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
    parallel = Parallel(n_jobs, _dask_backend(), return_as="generator", batch_size=1)
    # joblib would scatter a large argument to one Dask worker, and lose it if that worker died.
    results = parallel(delayed(partial(_in_one_process, function, *task))() for task in tasks)
    yield from tqdm(results, progress, len(tasks), disable=progress is None)


def _dask_backend() -> Any:
    """If joblib's Dask backend is active, one like it that reports a task which the cluster lost.

    joblib's own waits for ever once the scheduler gives up on a task for killing its workers.
    """
    from joblib.parallel import get_active_backend

    active = get_active_backend()[0]
    if type(active).__name__ != "DaskDistributedBackend":
        return None

    class Reporting(type(active)):  # type: ignore[misc]
        def effective_n_jobs(self, n_jobs: int) -> int:
            return max(2, super().effective_n_jobs(n_jobs))  # at 1, joblib runs the tasks here

        def submit(self, func: Any, callback: Any = None) -> Any:
            def report(done: Any) -> None:
                if error := done.exception():  # a task's own errors come back as its result
                    callback(ChildProcessError(f"the Dask cluster gave up on a task: {error}"))

            future = super().submit(func, callback)
            future.add_done_callback(report)
            return future

        def abort_everything(self, ensure_ready: bool = True) -> None:
            # joblib only stops listening, and the other tasks would go on killing workers.
            super().abort_everything(ensure_ready)
            self.client.cancel(list(self._results))

    patience = active.wait_for_workers_timeout
    return Reporting(
        client=active.client, wait_for_workers_timeout=patience, **active.submit_kwargs
    )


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
