"""Disassembles through one long-lived worker process, which may crash in our place."""

import atexit
import contextlib
import functools
import json
import os
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

from workbench.support.errors import WorkbenchError
from workbench.targets import find_target
from workbench.toolchain.discovery import INSTALL_ADVICE, OLDEST_LLVM, libllvm_candidates

WORKER = Path(__file__).with_name("llvm_worker.py")
BEST_LLVM = 23  # It decodes all that Triton 3.9 emits for gfx1250.


class Disassembler:
    _worker: subprocess.Popen[bytes] | None

    def __init__(self, path: Path) -> None:
        self.path = path
        self._forget_worker()
        self.version: tuple[int, ...] = self._start()
        atexit.register(self.stop)
        os.register_at_fork(after_in_child=self._forget_worker)

    def disassemble(self, target: str, code: bytes, start: int) -> list[tuple[int, int, str]]:
        """The (address, size, text) of each instruction in `code`, which lies at `start`."""
        isa = find_target(target).isa
        request = [target, isa.disassembler_features, isa.encoding, code.hex()]
        with self._lock:
            # The second attempt tells a worker that was killed from code that crashes it.
            for _ in range(2):
                if self._worker is None:
                    self._start()
                if (answer := self._exchange(request)) is not None:
                    return [(start + offset, size, text) for offset, size, text in answer]
        raise WorkbenchError(
            f"the code object is corrupt: the function at {start:#x} holds an illegal encoding, "
            "on which LLVM's disassembler crashes"
        )

    @property
    def unknown_word(self) -> str:
        """Why a word has no text, and what to install."""
        major = self.version[0]
        wanted = max(BEST_LLVM, major + 1)
        doubt = "" if major < BEST_LLVM else "it is data, or from a newer compiler: if so, "
        return (
            f"LLVM {major} cannot decode this word; {doubt}install LLVM {wanted} or later "
            f"(conda-forge's libllvm{wanted}) and set WORKBENCH_LIBLLVM to its libLLVM"
        )

    def stop(self) -> None:
        worker, self._worker = self._worker, None
        if worker is not None:
            with contextlib.suppress(BrokenPipeError), worker:
                worker.kill()

    def _forget_worker(self) -> None:
        self._worker = None
        self._lock = threading.Lock()

    def _start(self) -> tuple[int, ...]:
        try:
            self._worker = subprocess.Popen(
                [sys.executable, "-P", "-S", WORKER, self.path],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # out of Ctrl-C's reach; it ends when its input does
            )
        except OSError as error:
            raise WorkbenchError(f"cannot start the disassembler: {error}") from None
        greeting = self._exchange(None) or {"error": f"{self.path} crashes when it is loaded"}
        if "error" in greeting:
            self.stop()
            raise WorkbenchError(greeting["error"])
        return tuple(greeting["version"])

    def _exchange(self, request: object) -> Any:
        """The worker's next answer, or None if it died. An interrupted worker is not reused."""
        assert self._worker and self._worker.stdin and self._worker.stdout
        answer = None
        try:
            with contextlib.suppress(BrokenPipeError, json.JSONDecodeError):
                if request is not None:
                    self._worker.stdin.write(json.dumps(request).encode() + b"\n")
                    self._worker.stdin.flush()
                answer = json.loads(self._worker.stdout.readline())
        finally:
            if answer is None:
                self.stop()
        return answer


@functools.cache
def find_disassembler() -> Disassembler:
    passed_over = []
    for path in libllvm_candidates():
        try:
            disassembler = Disassembler(path)
        except WorkbenchError as error:
            passed_over.append(str(error))
            continue
        if disassembler.version[0] >= OLDEST_LLVM:
            return disassembler
        disassembler.stop()
        passed_over.append(f"{path} is LLVM {disassembler.version[0]}")
    seen = f" ({'; '.join(passed_over)})" if passed_over else ""
    raise WorkbenchError(
        f"found no libLLVM {OLDEST_LLVM} or newer with the AMDGPU disassembler{seen}. "
        f"Run {INSTALL_ADVICE}, or set WORKBENCH_LIBLLVM"
    )
