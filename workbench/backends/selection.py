"""The one place that chooses the backend for a launch."""

from workbench.backends.cuda import runtime as cuda_runtime
from workbench.backends.hip.backend import HipBackend
from workbench.backends.hip.runtime import Gpu, inventory
from workbench.backends.interface import Backend, Request
from workbench.backends.options import LaunchOptions
from workbench.support.errors import Unsupported
from workbench.targets import TARGETS


def backend_name(target: str, options: LaunchOptions) -> str:
    """`auto` takes a GPU of the target, unless an option needs the emulator."""
    if options.backend != "auto":
        return options.backend
    if _is_nvidia(target):
        return "cuda"
    return "hip" if not options.needing_emulator and matching_gpu(target) else "emulator"


def is_emulated(target: str, options: LaunchOptions) -> bool:
    return backend_name(target, options) == "emulator" and not _is_nvidia(target)


def select_backend(request: Request) -> Backend:
    target, needs = request.code.target.name, " and ".join(request.options.needing_emulator)
    name = backend_name(target, request.options)
    if _is_nvidia(target):
        from workbench.backends.cuda.backend import CudaBackend

        if name != "cuda":
            raise Unsupported(
                f"only the cuda backend runs {target} code; the {name} backend cannot"
            )
        if needs:
            raise Unsupported(f"only the emulator gives {needs}, and not for {target}")
        return CudaBackend(cuda_gpu(target, request.arguments.device))
    if request.arguments.device is not None:
        raise Unsupported(f"an argument is on an NVIDIA GPU, which cannot run {target} code")
    if name == "cuda":
        raise Unsupported(f"the cuda backend runs sm_90 code, and this kernel is for {target}")
    if name == "emulator":
        from workbench.backends.emulator import EmulatorBackend

        return EmulatorBackend()
    if needs:
        raise Unsupported(f"only the emulator gives {needs}; the hip backend cannot")
    if gpu := matching_gpu(target):
        return HipBackend(gpu)
    raise Unsupported(f"there is no {target} GPU: {_why_not(*inventory())}")


def matching_gpu(target: str) -> Gpu | None:
    found = cuda_runtime.inventory() if _is_nvidia(target) else inventory()
    return next((gpu for gpu in found.gpus if gpu.target == target), None)


def cuda_gpu(target: str, ordinal: int | None = None) -> Gpu:
    """The first NVIDIA GPU of this target, or the one with this ordinal if it is of it."""
    gpus, obstacle = cuda_runtime.inventory()
    gpus = tuple(gpu for gpu in gpus if ordinal in (None, gpu.ordinal))
    if gpu := next((gpu for gpu in gpus if gpu.target == target), None):
        return gpu
    reason = _why_not(gpus, obstacle)
    raise Unsupported(f"there is no {target} GPU, and the emulator runs only AMD code: {reason}")


def _why_not(gpus: tuple[Gpu, ...], obstacle: str) -> str:
    return obstacle or f"found only {', '.join(f'{gpu.name} ({gpu.target})' for gpu in gpus)}"


def _is_nvidia(target: str) -> bool:
    return target in TARGETS and TARGETS[target].vendor == "nvidia"
