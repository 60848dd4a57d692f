"""The one place that chooses the backend for a launch."""

from workbench.backends.cuda import runtime as cuda_runtime
from workbench.backends.hip.images import USUAL_MODES, required_modes, suits
from workbench.backends.hip.runtime import Gpu, inventory
from workbench.backends.interface import Backend, Request
from workbench.backends.options import LaunchOptions
from workbench.support.errors import Unsupported
from workbench.targets import DEFAULT_TARGET, TARGETS
from workbench.toolchain.code_object import CodeObject

_VENDORS = {"hip": "AMD", "cuda": "NVIDIA"}


def default_target(ordinal: int | None = None) -> str:
    """That of the first AMD GPU that the workbench knows, or of this one; with none, gfx950."""
    targets = (gpu.target for gpu in inventory().gpus if ordinal in (None, gpu.ordinal))
    return next((target for target in targets if target in TARGETS), DEFAULT_TARGET)


def suits_this_machine(code: CodeObject) -> bool:
    """Whether it was built for the modes of the GPU here or, with none, for the usual ones."""
    if not required_modes(code):
        return True
    gpu = matching_gpu(code.target.name)
    return suits(code, gpu.modes if gpu else USUAL_MODES)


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
    target, borrowed = request.code.target, request.arguments.borrowed
    if borrowed and (place := borrowed[0].array.backend) != target.backend:
        raise Unsupported(
            f"an argument is on an {_VENDORS[place]} GPU, which cannot run {target.name} code"
        )
    name = backend_name(target.name, request.options)
    return (_nvidia_backend if _is_nvidia(target.name) else _amd_backend)(name, request)


def _nvidia_backend(name: str, request: Request) -> Backend:
    from workbench.backends.cuda.backend import CudaBackend

    target = request.code.target.name
    if name != "cuda":
        raise Unsupported(f"only the cuda backend runs {target} code; the {name} backend cannot")
    if needs := " and ".join(request.options.needing_emulator):
        raise Unsupported(f"only the emulator gives {needs}, and not for {target}")
    return CudaBackend(cuda_gpu(target, request.arguments.device))


def _amd_backend(name: str, request: Request) -> Backend:
    from workbench.backends.emulator import EmulatorBackend
    from workbench.backends.replay import BorrowingEmulator, ReplayingBackend

    target = request.code.target.name
    if name == "cuda":
        raise Unsupported(f"the cuda backend runs sm_90 code, and this kernel is for {target}")
    if name == "hip":
        if needs := " and ".join(request.options.needing_emulator):
            raise Unsupported(f"only the emulator gives {needs}; the hip backend cannot")
        gpus, obstacle = inventory()
        gpus = tuple(gpu for gpu in gpus if request.arguments.device in (None, gpu.ordinal))
        for gpu in gpus:
            if gpu.target == target and suits(request.code, gpu.modes):
                return ReplayingBackend(gpu)
        if request.options.backend == "hip":
            wanted = ":".join((target, *required_modes(request.code)))
            where = " that holds the arrays" if request.arguments.borrowed else ""
            raise Unsupported(f"there is no {wanted} GPU{where}: {_why_not(gpus, obstacle)}")
    return BorrowingEmulator() if request.arguments.borrowed else EmulatorBackend()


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
    return obstacle or f"found only {', '.join(map(str, gpus))}"


def _is_nvidia(target: str) -> bool:
    return target in TARGETS and TARGETS[target].backend == "cuda"
