"""Runs a request on an emulated device, and keeps what its probes will replay."""

import math
from dataclasses import replace

import numpy as np

from workbench.backends.interface import Execution, Request
from workbench.backends.spans import merge_spans
from workbench.emulator import written
from workbench.emulator.address_space import LAUNCH_ZONE, AddressSpace, Placer, Region
from workbench.emulator.device import Device
from workbench.emulator.dispatch import Dispatch
from workbench.emulator.recording import KeptMemory, Recording

# Probes replay a workgroup on the arrays as they were. This much of them is copied for that.
MOST_COPIED_BYTES = 128 << 20


class EmulatorBackend:
    """With no `device`, each launch has one to itself."""

    name = "emulator"

    def __init__(self, device: Device | None = None) -> None:
        self.device = device

    def launch(self, request: Request) -> Execution:
        return EmulatedLaunch(request, self.device or Device()).run()


class EmulatedLaunch:
    """A request with its memory mapped. `kept` outlasts a fault; `cap` is in wave-instructions."""

    def __init__(
        self,
        request: Request,
        device: Device,
        cap: int | None = None,
        copied_bytes: int = MOST_COPIED_BYTES,
    ) -> None:
        self.request, self._device, self._room = request, device, copied_bytes
        arguments, options, placer = request.arguments, request.options, Placer(LAUNCH_ZONE)
        buffers = [placer.place(buffer.name, buffer.array) for buffer in arguments.buffers]
        data = arguments.linked([region.pointer for region in buffers])
        image = device.load(request.code).image
        shape = (request.grid, request.block, request.lds)
        self.dispatch = Dispatch(
            request.code, request.kernel, *shape, data, image.address, options.schedule, cap
        )
        pointed = [one for one in self._pointed_at(data) if one.address != image.address]
        regions = [image, *self.dispatch.regions(), *buffers, *pointed]
        self._reached = {region.address: region for region in regions}
        self.memory = AddressSpace(regions, self._reach, device.neighbours)
        self._writable = [region for region in regions if region.array.flags.writeable]
        self.kept: KeptMemory | None = None
        if options.check is not False or options.timing is not False:
            self.kept = KeptMemory(())
            self._keep(self.kept, regions)

    def run(self, prints: bool = True, is_trial: bool = False) -> Execution:
        """A launch that only repeats an earlier one should not print what that did.

        The caller of a trial will put memory back as it was.
        """
        options = self.request.options
        check = options.check is not False
        is_whole = False
        try:
            recording = Recording(
                self.dispatch, self.memory, self.kept, check, options.sample, prints
            )
            is_whole = len(recording.workgroups) == math.prod(self.request.grid)
        finally:
            if not is_whole and not is_trial:
                self.memory.count_as_written()
        device = f"emulated {self.request.code.target.name}"
        return Execution(EmulatorBackend.name, device, recording=recording)

    def _pointed_at(self, data: bytes) -> list[Region]:
        """The allocations that the arguments point into, named after them where they have names.

        They are kept even if unused, as a probe may replay a workgroup that a sample left out.
        """
        declared = self.request.kernel.arguments
        names = {one.offset: one.name for one in declared if one.kind == "global_buffer"}
        found: dict[int, Region] = {}
        for index, word in enumerate(np.frombuffer(data, np.uint64, len(data) // 8).tolist()):
            if word and (region := self._device.find(word)) and region.address not in found:
                name = names.get(8 * index)
                found[region.address] = replace(region, name=name) if name else region
        return list(found.values())

    def _reach(self, address: int) -> Region | None:
        """An allocation is copied when the kernel first comes to it, by whatever pointer."""
        region = self._device.find(address)
        if region and region.address not in self._reached:
            self._reached[region.address] = region
            if self.kept:
                self._keep(self.kept, [region])
                # The kernel may have written these bytes already, through an argument's array.
                if any(np.may_share_memory(region.array, one.array) for one in self._writable):
                    self.kept.has_late_copy = True
        return region

    def _keep(self, kept: KeptMemory, regions: list[Region]) -> None:
        """Copies the smallest first. Arrays that overlap still do."""
        copies = {}
        for span in sorted(merge_spans(regions), key=lambda span: span.size):
            if span.size > self._room:
                kept.has_uncopied = True
                break
            self._room -= span.size
            content = span.content.copy()
            written.copy_marks(span.content, content)
            for region in span.buffers:
                copies[region] = replace(region, array=span.moved(region, content))
        for region in regions:
            kept.add(copies.get(region, region))
