"""Runs jobs in a second process.

A kernel's fault spoils CUDA for the rest of its process, and only ending that process stops a
kernel that hangs. So kernels run in a worker, which is replaced after either.
"""

import atexit
import contextlib
import os
import pickle
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from workbench.backends.cuda.jobs import Job, Outcome, run_jobs
from workbench.support.errors import KernelFault, WorkbenchError

_PACKAGE_PARENT = str(Path(__file__).parents[3])


class Worker:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        path = os.pathsep.join(filter(None, [_PACKAGE_PARENT, os.environ.get("PYTHONPATH")]))
        with ours, theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env={**os.environ, "PYTHONPATH": path},
                process_group=0,  # An interrupt is for the caller, who then ends the worker.
            )
            self._stream = ours.makefile("rwb")

    def ask(self, question: object) -> list[Outcome] | WorkbenchError:
        try:
            pickle.dump(question, self._stream, protocol=5)
            self._stream.flush()
            answer: list[Outcome] | WorkbenchError = pickle.load(self._stream)
        except (EOFError, OSError, pickle.UnpicklingError):
            status = self.process.wait()
            raise KernelFault(f"the process that ran the kernel ended with {status}") from None
        return answer

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        with contextlib.suppress(OSError):
            self._stream.close()

    def finish(self) -> None:
        """Lets it end by itself, so that a profiler or sanitizer in it writes its report."""
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            self._stream.close()
            self.process.wait(timeout=10)
        self.stop()


_lock = threading.Lock()
_workers: dict[int, Worker] = {}  # By the process that started it, so that a fork gets its own.


def run_isolated(
    ordinal: int, jobs: Sequence[Job], warmup: int, repeat: int, limit: float
) -> list[Outcome]:
    """`run_jobs`, in the worker."""
    with _lock:
        worker = _workers.pop(os.getpid(), None)
        if worker is None or worker.process.poll() is not None:
            worker = Worker()
        try:
            answer = worker.ask((ordinal, jobs, warmup, repeat, limit))
            if isinstance(answer, WorkbenchError):
                raise answer
        except BaseException:
            worker.stop()
            raise
        _workers[os.getpid()] = worker
        return answer


@atexit.register
def _finish() -> None:
    if worker := _workers.pop(os.getpid(), None):
        worker.finish()


def _serve(descriptor: int) -> None:
    stream = socket.socket(fileno=descriptor).makefile("rwb")
    while stream.peek(1):
        answer: object
        try:
            answer = run_jobs(*pickle.load(stream))
        except WorkbenchError as error:
            answer = error
        pickle.dump(answer, stream, protocol=5)
        stream.flush()
        del answer


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
