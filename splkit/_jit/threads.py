"""Threads for kernels that release the GIL.

A team lives for one public call: a pool that outlived it would hang a forked child.
"""

import contextlib
import functools
import math
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from splkit._machine import usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

# Costs are estimates, in nanoseconds on one core.
_WORTH_SHARING = 250e3
_LONGEST_TASK = 20e6  # Ctrl-C is heard between tasks.
_TASKS_PER_THREAD = 4


class Cancelled(BaseException):
    """Ends a thread's work because another thread of its team failed or was interrupted."""


class Team:
    """The calling thread, and helpers that start when the first large job comes."""

    def __init__(self, n_jobs: int | None = 1) -> None:
        self._n_jobs = n_jobs
        self._pool: ThreadPoolExecutor | None = None
        self._failure: BaseException | None = None

    def __enter__(self) -> "Team":
        return self

    def __exit__(self, _kind: Any, failure: BaseException | None, _traceback: Any) -> None:
        self._failure = failure
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)

    @functools.cached_property
    def size(self) -> int:
        """The number of threads. As in joblib, -1 asks for every core and -2 for all but one."""
        wanted = self._n_jobs or -1
        return wanted if wanted > 0 else max(1, usable_cores() + 1 + wanted)

    def checkpoint(self) -> None:
        """Stop a long task if the rest of the team has stopped."""
        if self._failure is not None:
            raise Cancelled

    def map(
        self, task: Callable[[Item], Result], items: Sequence[Item], at_once: int | None = None
    ) -> list[Result]:
        """Return ``task(item)`` for each item, in order. A task may use the team in turn."""
        results: list[Any] = [None] * len(items)
        # Without the GIL, an iterator may give two threads the same number. A deque never does.
        queue = deque(range(len(items)))

        def take() -> int | None:
            try:
                return queue.popleft()
            except IndexError:
                return None

        def work() -> None:
            try:
                for number in iter(take, None):
                    self.checkpoint()
                    results[number] = task(items[number])
            except BaseException as failure:
                self._failure = self._failure or failure

        at_once = min(at_once or len(items), len(items))
        helpers = self._enlist(work, min(self.size, at_once) - 1) if at_once > 1 else []
        work()
        for helper in helpers:
            # A helper that has not started is busy with an outer task, so waiting could deadlock.
            if not helper.cancel():
                helper.result()
        if self._failure is not None:
            raise self._failure
        return results

    def split(self, task: Callable[[slice], object], count: int, cost_each: float) -> None:
        """Call ``task`` on slices that cover ``range(count)``. Small jobs stay on this thread."""
        cost = count * cost_each
        if cost < _WORTH_SHARING:
            task(slice(0, count))
            return
        shared = min(_TASKS_PER_THREAD * self.size, 2 * cost / _WORTH_SHARING)
        # The engine works on four rows at a time.
        step = 4 * math.ceil(count / max(shared, cost / _LONGEST_TASK) / 4)
        self.map(task, [slice(start, min(start + step, count)) for start in range(0, count, step)])

    def _enlist(self, work: Callable[[], None], count: int) -> list[Future[None]]:
        """Offer work to some helpers. What none of them takes up is left to the caller."""

        def assist(helper: Future[None]) -> None:
            if helper.set_running_or_notify_cancel():
                work()
                helper.set_result(None)

        # A submit that fails may still run, so the futures to wait for are made here.
        helpers: list[Future[None]] = [Future() for _ in range(count)]
        with contextlib.suppress(RuntimeError):  # No more threads, or the main one has ended.
            for helper in helpers:
                self._pool = self._pool or ThreadPoolExecutor(self.size - 1, "splkit")
                self._pool.submit(assist, helper)
        return helpers
