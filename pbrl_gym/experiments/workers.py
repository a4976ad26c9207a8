"""Spreading work with joblib, on this machine or on a Dask cluster."""

import os
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, cast

from pbrl_gym import checks
from pbrl_gym.experiments.resuming.journal import Journal
from pbrl_gym.experiments.worker_lifetime import follow_parent, terminal_signals_blocked

if TYPE_CHECKING:
    from distributed import Future
    from joblib.parallel import ParallelBackendBase

T = TypeVar("T")


def spread(
    function: Callable[..., T],
    tasks: Sequence[tuple[object, ...]],
    n_jobs: int | None,
    progress: str | None = None,
    *,
    journal: Journal | None = None,
    keys: Sequence[object] | None = None,
    succeeded: Callable[[T], bool] = lambda result: True,
) -> Iterator[T]:
    """`function(*task)` for each task, in order, with a progress bar if `progress` names one.

    `n_jobs=None` leaves the choice to `joblib.parallel_config`, and is otherwise one process.

    A task whose result is in `journal` is not run. Each other result that `succeeded` is written
    there as soon as it arrives, under the task's key, which by default is the task itself.
    """
    from tqdm.auto import tqdm

    if n_jobs is not None and checks.count("n_jobs", n_jobs, -1024, 100_000) == 0:
        raise ValueError("n_jobs must not be 0: use 1 for one process, or -1 for every core")
    journal = journal or Journal()
    keys = tasks if keys is None else keys
    kept = {index: journal.read(key) for index, key in enumerate(keys)}
    ready = {index: cast(T, result) for index, result in kept.items() if result is not None}
    left = {index: task for index, task in enumerate(tasks) if index not in ready}
    with ExitStack() as stack:
        bar = None
        # Even a disabled bar would make a semaphore, which a killed worker leaks with a warning.
        if progress is not None:
            bar = stack.enter_context(tqdm(desc=progress, total=len(tasks), initial=len(ready)))
        arrivals = stack.enter_context(closing(_as_finished(function, left, n_jobs)))
        for wanted in range(len(tasks)):
            while wanted not in ready:
                index, result = next(arrivals)
                if succeeded(result):
                    journal.write(keys[index], result)
                ready[index] = result
                if bar is not None:
                    bar.update()
            yield ready.pop(wanted)
        next(arrivals, None)  # closed before its end, joblib would kill workers that we can reuse


def _as_finished(
    function: Callable[..., T], tasks: dict[int, tuple[object, ...]], n_jobs: int | None
) -> Generator[tuple[int, T], None, None]:
    """Each task's index and result, in the order in which they finish."""
    from joblib import Parallel, delayed

    parallel = Parallel(
        n_jobs, _dask_backend(), return_as="generator_unordered", batch_size=1, **_worker_setup()
    )
    # joblib would scatter a large argument to one Dask worker, and lose it if that worker died.
    calls = (partial(_in_one_process, index, function, *task) for index, task in tasks.items())
    results = None
    try:
        with terminal_signals_blocked():
            results = parallel(delayed(call)() for call in calls)
        for result in results:  # noqa: UP028 (`yield from` would close it, with the warning)
            yield result
    finally:
        if results is not None:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # that tasks were cancelled, which is the intent
                results.close()


def _worker_setup() -> dict[str, object]:
    """joblib's keywords for local workers, unless the user has an initializer of their own."""
    from joblib.parallel import LokyBackend, get_active_backend

    active = get_active_backend()[0]
    if not isinstance(active, LokyBackend) or "initializer" in active.backend_kwargs:
        return {}
    return {"initializer": follow_parent, "initargs": (os.getpid(),)}


def _dask_backend() -> "ParallelBackendBase | None":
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

        def submit(self, func: Callable[[], object], callback: Any = None) -> "Future":
            def report(done: "Future") -> None:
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


def _in_one_process(index: int, function: Callable[..., T], *arguments: object) -> tuple[int, T]:
    """Dask's backend ignores `n_jobs=1`, and would send a task's own rounds back to the cluster."""
    from joblib import parallel_config

    with parallel_config(backend="sequential"):
        return index, function(*arguments)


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
