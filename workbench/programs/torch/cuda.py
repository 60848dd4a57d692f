"""What stands in for `torch.cuda`: one GPU, on which every launch has finished when it returns."""

import os
from collections import defaultdict
from collections.abc import Callable
from contextlib import nullcontext
from types import SimpleNamespace
from typing import Any, NoReturn, Self

import torch

from workbench.model.devices import device_for
from workbench.programs.emulation import Emulation
from workbench.programs.torch.clock import milliseconds_between
from workbench.programs.torch.placement import GPU, is_gpu
from workbench.support.errors import Unsupported, WorkbenchError
from workbench.targets import Target

HIP_VERSION = "7.1.0"  # as our libamdhip64 says


def cuda_functions(current: Callable[[], Emulation]) -> dict[str, Any]:
    """By their names in `torch.cuda`."""

    class Event(_Event):
        emulation = staticmethod(current)

    class Stream(_Stream):
        def record_event(self, event: _Event | None = None) -> _Event:
            event = event or Event()
            event.record()
            return event

    def properties(device: Any = None) -> SimpleNamespace:
        _choose(device)
        return _properties(current().target)

    stream, generator = Stream(), torch.default_generator
    constants = {
        "is_available": True,
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "device_count": 1,
        "current_device": 0,
        "current_stream": stream,
        "default_stream": stream,
        **dict.fromkeys(("init", "synchronize", "empty_cache", "set_stream", "ipc_collect")),
        **dict.fromkeys(("reset_peak_memory_stats", "reset_max_memory_allocated")),
        **dict.fromkeys(("memory_allocated", "max_memory_allocated"), 0),
        **dict.fromkeys(("memory_reserved", "max_memory_reserved"), 0),
    }
    return {
        **{name: _always(value) for name, value in constants.items()},
        "memory_stats": lambda device=None: defaultdict(int),
        "mem_get_info": lambda device=None: (_memory("SC_AVPHYS_PAGES"), _memory("SC_PHYS_PAGES")),
        "get_device_properties": properties,
        "get_device_name": lambda device=None: properties(device).name,
        "get_device_capability": lambda device=None: (properties().major, properties().minor),
        "set_device": _choose,
        "device": _Device,
        "device_of": lambda tensor: nullcontext(),
        "stream": lambda stream: nullcontext(),
        "Stream": Stream,
        "ExternalStream": Stream,
        "Event": Event,
        "CUDAGraph": _Graph,
        "graph": _Graph,
        "default_generators": (generator,),
        "manual_seed": lambda seed: generator.manual_seed(int(seed)),
        "manual_seed_all": lambda seed: generator.manual_seed(int(seed)),
        "initial_seed": generator.initial_seed,
        "get_rng_state": lambda device=None: generator.get_state(),
        "set_rng_state": lambda new_state, device=None: generator.set_state(new_state),
        "_lazy_init": _refuse_the_real_gpu,
    }


def _always(value: object) -> Callable[..., Any]:
    return lambda *args, **kwargs: value


def _choose(device: Any) -> None:
    """Refuses any GPU but the one."""
    if device is not None and device != -1:
        is_gpu(device)


def _memory(pages: str) -> int:
    """The emulated GPU's memory is the host's."""
    return os.sysconf(pages) * os.sysconf("SC_PAGE_SIZE")


def _properties(target: Target) -> SimpleNamespace:
    device, number = device_for(target), target.name.removeprefix("gfx")
    return SimpleNamespace(
        name=f"AMD Instinct {device.name} (emulated)",
        gcnArchName=target.name,
        major=int(number[:-2]),
        minor=int(number[-2], 16),
        multi_processor_count=device.compute_units,
        warp_size=target.wave_size,
        max_threads_per_block=target.max_block,
        max_threads_per_multi_processor=(
            target.simds_per_cu * target.waves_per_simd * target.wave_size
        ),
        regs_per_multiprocessor=target.simds_per_cu * target.vgprs_per_simd * target.wave_size,
        shared_memory_per_block=target.lds_bytes,
        shared_memory_per_multiprocessor=target.lds_bytes,
        total_memory=_memory("SC_PHYS_PAGES"),
        is_integrated=0,
        is_multi_gpu_board=0,
    )


def _refuse_the_real_gpu() -> NoReturn:
    raise Unsupported(
        "torch reached for a real GPU. Either this thread started before the emulation did or "
        "before torch was imported, or the call is one that the emulated GPU lacks"
    )


class _Device(nullcontext[None]):
    def __init__(self, device: Any) -> None:
        super().__init__()
        _choose(device)
        self.idx = 0


class _Graph:
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise Unsupported("the emulated GPU does not capture torch's work in graphs")


class _Stream:
    cuda_stream = stream_id = device_index = priority = 0
    device = GPU

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def __enter__(self) -> Self:
        return self

    __exit__ = synchronize = wait_stream = wait_event = _always(None)
    query = _always(True)


class _Event:
    emulation: Callable[[], Emulation]

    def __init__(self, enable_timing: bool = False, *args: Any, **kwargs: Any) -> None:
        self.enable_timing = enable_timing
        self._recorded: tuple[Emulation, Any] | None = None

    def record(self, stream: Any = None) -> None:
        emulation = self.emulation()
        self._recorded = emulation, emulation.mark()

    def elapsed_time(self, end_event: Self) -> float:
        """Modelled milliseconds of the kernels between the two. torch's own work takes none."""
        if not (self.enable_timing and end_event.enable_timing):
            raise WorkbenchError("both events must be made with enable_timing=True")
        if self._recorded is None or end_event._recorded is None:
            raise WorkbenchError("both events must be recorded before their time is asked for")
        (emulation, start), (other, end) = self._recorded, end_event._recorded
        if other is not emulation:
            raise WorkbenchError("the events were recorded in two different emulations")
        return milliseconds_between(emulation, start, end)

    synchronize = wait = _always(None)
    query = _always(True)
