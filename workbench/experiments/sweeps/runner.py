"""Runs a sweep: hands out its points, gathers their rows and saves them as they come."""

import os
import queue
import threading
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import closing
from typing import Any

import loky
import pandas as pd
from tqdm.auto import tqdm

from workbench.experiments.store.columns import tidy
from workbench.experiments.store.results import Store
from workbench.experiments.sweeps.evaluation import Row, evaluate, failure
from workbench.experiments.sweeps.points import Point, expand
from workbench.experiments.sweeps.shapes import Problems, as_problems
from workbench.experiments.sweeps.workers import LocalWorkers, as_executor
from workbench.fmha.problem import flags
from workbench.support.errors import WorkbenchError

_MOST_DEFAULT_WORKERS = 16
_POLL_SECONDS = 0.1


class Sweep:
    """`rows` runs it, a finished point at a time. Any thread may call `table` and `cancel`."""

    def __init__(
        self,
        points: list[Point],
        executor: Any = None,
        workers: int | None = None,
        store: str | os.PathLike[str] | None = None,
    ) -> None:
        self.points = points
        self.reused = 0
        self._asked = [point.columns() for point in points]
        self._executor = None if executor is None else as_executor(executor)
        self._workers = None if workers is None else flags.integer("workers", workers, 1, 1024)
        self._store = None if store is None else Store(store)
        self._rows: dict[int, Row] = {}
        self._cancelled = threading.Event()

    def cancel(self) -> None:
        self._cancelled.set()

    def table(self) -> pd.DataFrame:
        """The points finished so far, in the order of the axes."""
        rows = self._rows.copy()
        table = tidy([rows[index] for index in sorted(rows)])
        table.attrs["reused"] = self.reused
        return table

    def rows(self) -> Generator[Row, None, None]:
        executor = self._executor or LocalWorkers(self._workers or self._default_workers())
        futures: dict[Future[Row], int] = {}
        try:
            for index, result in self._results(executor, futures):
                self.reused += result.pop("reused", False)
                self._rows[index] = row = self._asked[index] | result
                if self._store:
                    self._store.add(row)
                yield row
        finally:
            for future in futures:
                future.cancel()
            if executor is not self._executor:
                executor.shutdown(cancel_futures=len(self._rows) < len(self.points))
            if self._store:
                self._store.flush()

    def _results(
        self, executor: Executor, futures: dict[Future[Row], int]
    ) -> Iterator[tuple[int, Row]]:
        finished: queue.SimpleQueue[Future[Row]] = queue.SimpleQueue()
        for index, point in enumerate(self.points):
            saved = self._store.saved.get(self._asked[index]["command"]) if self._store else None
            try:
                future = executor.submit(evaluate, point, saved)
            except RuntimeError as error:
                raise WorkbenchError(f"the executor takes no work: {error}") from None
            futures[future] = index
            future.add_done_callback(finished.put)
        while futures and not self._cancelled.is_set():
            try:
                future = finished.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                if self._store:
                    self._store.flush_if_due()
                continue
            fault = CancelledError("by the executor") if future.cancelled() else future.exception()
            yield futures.pop(future), failure(fault) if fault else future.result()

    def _default_workers(self) -> int:
        """One where a GPU will run points: two launches at once would spoil each other's times."""
        if any(point.needs_gpu for point in self.points):
            return 1
        return max(1, min(int(loky.cpu_count()), len(self.points), _MOST_DEFAULT_WORKERS))


def sweep(
    problems: Problems,
    target: Any = None,
    pipeline: Any = None,
    *,
    executor: Any = None,
    workers: int | None = None,
    store: str | os.PathLike[str] | None = None,
    progress: bool = True,
    **axes: Any,
) -> pd.DataFrame:
    """Runs every problem on every combination of the axes, and gives a row for each.

    A list is an axis: of targets, pipelines, a knob, an option of `run`, or one of CK's flags.
    A point that is refused or fails is a row too, with its `status` and `reason`. With `store`,
    rows are saved to that Parquet file as they finish, and those still current are not run again.
    """
    points = expand(as_problems(problems), {"target": target, "pipeline": pipeline, **axes})
    job = Sweep(points, executor, workers, store)
    # disable=None draws a widget in Jupyter, text on a terminal, and nothing in a log file.
    bar = tqdm(total=len(points), unit="point", leave=False, disable=None if progress else True)
    with bar, closing(job.rows()) as rows:
        for _ in rows:
            bar.update()
    return job.table()
