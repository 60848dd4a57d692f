"""The executors that run a sweep's points."""

import os
import queue
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import loky

from workbench.support.errors import WorkbenchError


class LocalWorkers(Executor):
    """Worker processes, each in a pool of its own, so that one that dies costs only its point.

    loky starts them without importing the caller's script, which therefore needs no main guard.
    """

    def __init__(self, count: int) -> None:
        threads = str(max(1, loky.cpu_count() // count))
        self._environment = dict.fromkeys(("WORKBENCH_THREADS", "OPENBLAS_NUM_THREADS"), threads)
        self._callers = ThreadPoolExecutor(count)
        self._idle: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._pools: list[Any] = []
        self._lock = threading.Lock()
        self._closed = False

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return self._callers.submit(self._call, fn, *args, **kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """With `cancel_futures`, running points are stopped too."""
        self._callers.shutdown(wait=not cancel_futures, cancel_futures=cancel_futures)
        with self._lock:
            self._closed = True
        for pool in self._pools:
            pool.shutdown(wait=wait, kill_workers=cancel_futures)

    def _call(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        with self._lock:
            if self._closed:
                raise WorkbenchError("the sweep was cancelled")
            pool, future = self._start(partial(fn, *args, **kwargs))
        if isinstance(future.exception(), BrokenExecutor):
            raise WorkbenchError("the worker process died: it was killed, or ran out of memory")
        self._idle.put(pool)
        return future.result()

    def _start(self, task: Callable[[], Any]) -> tuple[Any, Future[Any]]:
        while not self._idle.empty():
            pool = self._idle.get()
            with suppress(BrokenExecutor):  # Its worker died while it was idle.
                return pool, pool.submit(task)
        pool = self._new_pool()
        return pool, pool.submit(task)

    def _new_pool(self) -> Any:
        start = {"initializer": _follow_parent, "initargs": (os.getpid(),)}
        self._pools.append(loky.ProcessPoolExecutor(1, env=self._environment, **start))
        return self._pools[-1]


def _follow_parent(parent: int) -> None:
    """Ctrl-C is the parent's to handle; if the parent is killed, leave no orphan behind."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def as_executor(executor: Any) -> Executor:
    """A `concurrent.futures.Executor`, or a Dask client."""
    if hasattr(executor, "get_executor"):
        executor = executor.get_executor(pure=False)
    if not isinstance(executor, Executor):
        raise WorkbenchError(f"executor must be an Executor or a Dask client, not {executor!r:.80}")
    return executor


def dask_client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise WorkbenchError("Dask is missing: pip install 'fmha-workbench[dask]'") from None
    try:
        return Client(address, timeout=10)  # type: ignore[no-untyped-call,unused-ignore]
    except (OSError, ValueError) as error:
        raise WorkbenchError(f"no Dask scheduler answers at {address}: {error}") from None
