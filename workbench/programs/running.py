"""Starts a program so that its GPU is the emulator."""

import os
import signal
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from workbench.api.kernel import HIP_SUFFIXES
from workbench.programs import hip, triton
from workbench.programs.settings import Settings
from workbench.support.errors import WorkbenchError

KILLED = 128  # plus the signal's number, as a shell reports it


def program_environment(settings: Settings) -> dict[str, str]:
    """The variables under which a process, and its children, launch into `settings.capture`."""
    return settings.environment() | hip.environment(settings.target) | triton.environment()


def run_program(command: Sequence[str], settings: Settings) -> int:
    """The exit status. The program answers interrupts, and its launches are still reported."""
    if command[0].lower().endswith(HIP_SUFFIXES):
        flags = os.environ.get("HIPCC_COMPILE_FLAGS_APPEND", "")  # as for hipcc
        command = [str(hip.build_program(Path(command[0]), settings.target, flags)), *command[1:]]
    environment = os.environ | program_environment(settings)
    try:
        program = subprocess.Popen(command, env=environment, close_fds=False)
    except OSError as error:
        raise WorkbenchError(f"cannot run {command[0]}: {error.strerror}") from None
    with ExitStack() as undo:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            before = signal.signal(number, lambda number, _: _pass_on(program, number))
            undo.callback(signal.signal, number, before)
        status = program.wait()
    return status if status >= 0 else KILLED - status


def _pass_on(program: "subprocess.Popen[bytes]", number: int) -> None:
    if number != signal.SIGINT or not _is_in_foreground():  # Ctrl-C reaches the whole group.
        program.send_signal(number)


def _is_in_foreground() -> bool:
    try:
        with open(os.ctermid(), "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
