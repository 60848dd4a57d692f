"""Runs a request on the emulator."""

import ctypes
from dataclasses import replace

import numpy as np

from workbench.backends.interface import Buffer, Execution, Request
from workbench.backends.spans import Span, merge_spans
from workbench.emulator.dispatch import Dispatch
from workbench.emulator.recording import Recording

# Probes replay a workgroup on the arrays as they were. This much of them is copied for that.
MOST_COPIED_BYTES = 128 << 20


class EmulatorBackend:
    name = "emulator"

    def launch(self, request: Request) -> Execution:
        arguments = request.arguments
        dispatch = Dispatch(
            request.code,
            request.kernel,
            request.grid,
            request.block,
            request.lds,
            arguments.data,
            arguments.buffers,
            request.options.schedule,
        )
        check = request.options.check is not False
        initial, is_frozen = None, False
        if check or request.options.timing is not False:
            copies = _copies(arguments.buffers)
            pointers = [copies.get(buffer.offset, buffer) for buffer in arguments.buffers]
            initial, is_frozen = replace(dispatch, pointers=pointers), len(copies) == len(pointers)
        recording = Recording(dispatch, initial, is_frozen, check, request.options.sample)
        return Execution(self.name, f"emulated {request.code.target.name}", recording=recording)


def _copies(buffers: tuple[Buffer, ...]) -> dict[int, Buffer]:
    """Copies of the smallest buffers, by their offset among the arguments."""
    copies: dict[int, Buffer] = {}
    room = MOST_COPIED_BYTES
    for span in sorted(merge_spans(buffers), key=lambda span: span.size):
        room -= span.size
        if room >= 0:
            copies |= {buffer.offset: buffer for buffer in _copy_span(span)}
    return copies


def _copy_span(span: Span) -> list[Buffer]:
    content = np.empty(span.size, np.uint8)
    ctypes.memmove(content.ctypes.data, span.low, span.size)

    def moved(buffer: Buffer) -> Buffer:
        array = buffer.array
        if not array.size:
            return buffer
        copy = np.ndarray(array.shape, array.dtype, content, span.position(buffer), array.strides)
        copy.flags.writeable = array.flags.writeable
        return buffer._replace(array=copy)

    return [moved(buffer) for buffer in span.buffers]
