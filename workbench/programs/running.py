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


def run_program(command: Sequence[str], settings: Settings, whole_lines: bool = False) -> int:
    """The exit status. The program answers interrupts, and its launches are still reported.

    With `whole_lines`, no note of the runtime's lands inside a line of the program's output.
    """
    if command[0].lower().endswith(HIP_SUFFIXES):
        flags = os.environ.get("HIPCC_COMPILE_FLAGS_APPEND", "")  # as for hipcc
        command = [str(hip.build_program(Path(command[0]), settings.target, flags)), *command[1:]]
    environment = os.environ | program_environment(settings)
    try:
        output = subprocess.PIPE if whole_lines else None
        program = subprocess.Popen(command, stdout=output, env=environment, close_fds=False)
    except OSError as error:
        raise WorkbenchError(f"cannot run {command[0]}: {error.strerror}") from None
    with ExitStack() as undo:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            before = signal.signal(number, lambda number, _: _pass_on(program, number))
            undo.callback(signal.signal, number, before)
        for line in undo.enter_context(program.stdout) if program.stdout else ():
            print(line.decode(errors="replace"), end="", flush=True)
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
