"""The process that emulates a program's GPU. The library starts it at the program's first call.

As a process apart, it suits programs with no Python, another Python or another C++ library.
"""

import contextlib
import io
import os
import resource
import socket
import sys
import threading

from workbench.programs.hip import (  # noqa: F401  (each defines its calls)
    allocation,
    calls,
    capture,
    copies,
    device,
    events,
    functions,
    gpu,
    graph_nodes,
    graphs,
    host,
    launches,
    pools,
    rtc,
    statuses,
    streams,
)

CONTROL = 3  # the socket on which the program sends each thread's own


class ProgramsStream(io.TextIOBase):
    """What is printed during a call goes out through the program's stdio, as with HIP."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def write(self, text: str) -> int:
        send = host.print_to if host.is_attached() else os.write
        send(self.descriptor, text.encode(errors="replace"))
        return len(text)


def main(target: str) -> None:
    # A pipe of the program's must close when the program closes it.
    inherited = map(int, os.listdir("/proc/self/fd"))
    os.closerange(CONTROL + 1, max(inherited) + 1)
    os.set_inheritable(CONTROL, False)
    # Each pinned allocation holds a descriptor.
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    sys.stdout, sys.stderr = ProgramsStream(1), ProgramsStream(2)
    gpu.state.target = target
    # A copy, so that the original closes only as this process ends: the program waits for that.
    control = socket.socket(fileno=os.dup(CONTROL))
    while files := _next_line(control):
        threading.Thread(target=_serve, args=files, daemon=True).start()
    if events.clock.was_read:  # Said only now, so that it splits no line of the program's.
        with contextlib.suppress(OSError):
            calls.say_once(f"event times were modelled for the {gpu.model().name}, not measured")
    if not calls.lock.acquire(timeout=0.5):
        os._exit(1)  # the program was killed in a launch, which nobody now waits for


def _next_line(control: socket.socket) -> list[int]:
    try:
        return socket.recv_fds(control, 8, 1)[1]
    except ConnectionError:
        return []


def _serve(descriptor: int) -> None:
    with socket.socket(fileno=descriptor) as line:
        line.set_inheritable(False)
        host.attach(line)
        try:
            calls.serve()
        except host.ProgramEnded:
            return


if __name__ == "__main__":
    main(sys.argv[1])
