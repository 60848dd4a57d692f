"""All that a launch began with, put into a capture and run again from it.

A capture holds no record of the emulator's, so a later release opens it with its own probes.
"""

from dataclasses import replace
from typing import Any

import ml_dtypes  # noqa: F401  (gives NumPy the names of the narrow floats)
import numpy as np

from workbench.backends.emulator import EmulatedLaunch
from workbench.backends.interface import Arguments, Buffer, Execution, Request
from workbench.backends.options import LaunchOptions
from workbench.backends.spans import Span, merge_spans
from workbench.backends.validation import as_extent, check_limits, whole_number
from workbench.emulator import written
from workbench.emulator.address_space import LAUNCH_ZONE, Region
from workbench.emulator.device import Device, Module
from workbench.programs.capture_file import CaptureFile, Full
from workbench.support.errors import WorkbenchError
from workbench.toolchain.code_object import CodeObject


def stored_inputs(file: CaptureFile, launch: EmulatedLaunch, limit: int) -> dict[str, Any] | None:
    """None where they do not fit within `limit` bytes."""
    request, kept = launch.request, launch.kept
    if kept is None or kept.has_uncopied:
        return None
    try:
        with file.transaction(writes=True):
            code = file.put(request.code.data, limit)
            memory = [
                {"pieces": file.put(span.content, limit), "regions": _described(span)}
                | _marks(file, span, limit)
                for span in merge_spans([kept.regions[0], *kept.buffers])
            ]
    except Full:
        return None
    return {
        "code": code,
        "code_address": launch.dispatch.code_address,
        "symbol": request.kernel.name,
        "grid": request.grid,
        "block": request.block,
        "lds": request.lds,
        "arguments": launch.dispatch.arguments.hex(),
        "user_bytes": request.arguments.user_bytes,
        "schedule": request.options.schedule,
        "sample": request.options.sample,
        "memory": memory,
    }


def run_again(file: CaptureFile, inputs: Any) -> tuple[Request, Execution]:
    try:
        request, device, regions = _restored(file, inputs)
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        raise WorkbenchError(f"the capture {file.path} is cut or corrupt: {error!r}") from None
    execution = EmulatedLaunch(request, device, copied_bytes=1 << 62).run(prints=False)
    given = sorted((one for one in regions if one.address in LAUNCH_ZONE), key=lambda r: r.address)
    buffers = tuple(Buffer(region.name, region.array, 0) for region in given)
    return replace(request, arguments=replace(request.arguments, buffers=buffers)), execution


def _marks(file: CaptureFile, span: Span[Region], limit: int) -> dict[str, Any]:
    marks = written.marks_of(span.content)
    return {"marks": {"pieces": file.put(marks.states, limit), **marks.fields()}} if marks else {}


def _described(span: Span[Region]) -> list[dict[str, Any]]:
    def described(region: Region) -> dict[str, Any]:
        array = region.array
        return {
            "name": region.name,
            "address": region.address,
            "dtype": array.dtype.str if array.dtype.type is np.void else array.dtype.name,
            "shape": array.shape,
            "strides": array.strides,
            "offset": span.position(region),
            "writable": array.flags.writeable,
        }

    return list(map(described, span.buffers))


def _restored(file: CaptureFile, inputs: Any) -> tuple[Request, Device, list[Region]]:
    device, regions = Device(), []
    for span in inputs["memory"]:
        content = np.frombuffer(file.get(span["pieces"]) or bytearray(1), np.uint8)
        if marks := dict(span.get("marks", {})):
            states = np.frombuffer(file.get(marks.pop("pieces")), np.uint8)
            written.restore_marks(content, states, **marks)
        regions += [device.add(_region(fields, content)) for fields in span["regions"]]
    code = CodeObject(bytes(file.get(inputs["code"])))
    image = {region.address: region for region in regions}[inputs["code_address"]]
    device.restore(Module(code, image))
    request = Request(
        code,
        code.kernel(inputs["symbol"]),
        as_extent("grid", inputs["grid"]),
        as_extent("block", inputs["block"]),
        whole_number("lds", inputs["lds"], 0),
        Arguments(bytes.fromhex(inputs["arguments"]), (), int(inputs["user_bytes"])),
        LaunchOptions("emulator", sample=inputs["sample"], schedule=inputs["schedule"]),
    )
    check_limits(request)
    return request, device, regions


def _region(fields: dict[str, Any], content: written.Bytes) -> Region:
    dtype = np.dtype(str(fields["dtype"]))
    if dtype.hasobject or not 0 < fields["address"] < 1 << 57:
        raise ValueError(fields)
    layout = fields["offset"], fields["strides"]
    array: Any = np.ndarray(fields["shape"], dtype, content, *layout)
    array.flags.writeable = bool(fields["writable"])
    return Region(str(fields["name"]), array, int(fields["address"]))
