"""Chooses the backend for a launch."""

from workbench.backends.cuda import runtime as cuda_runtime
from workbench.backends.hip.backend import HipBackend
from workbench.backends.hip.runtime import Gpu, inventory
from workbench.backends.interface import Backend, Request
from workbench.support.errors import Unsupported, WorkbenchError
from workbench.targets import TARGETS

BACKENDS = ("auto", "emulator", "hip", "cuda")


def select_backend(name: str, request: Request) -> Backend:
    """`auto` takes a GPU of the code object's target, unless the request needs the emulator."""
    if not isinstance(name, str) or name not in BACKENDS:
        raise WorkbenchError(f"unknown backend {name!r}; the backends are {', '.join(BACKENDS)}")
    target = request.code.target.name
    needs = _emulator_options(request)
    if _is_nvidia(target):
        return _cuda_backend(name, request, needs)
    if request.arguments.device is not None:
        raise Unsupported(f"an argument is on an NVIDIA GPU, which cannot run {target} code")
    if name == "cuda":
        raise Unsupported(f"the cuda backend runs sm_90 code, and this kernel is for {target}")
    if name == "hip" and needs:
        raise Unsupported(f"only the emulator gives {' and '.join(needs)}; the hip backend cannot")
    if name != "emulator" and not needs and (gpu := matching_gpu(target)):
        return HipBackend(gpu)
    if name == "hip":
        gpus, obstacle = inventory()
        present = ", ".join(f"{gpu.name} ({gpu.target})" for gpu in gpus)
        raise Unsupported(f"there is no {target} GPU: {obstacle or f'found only {present}'}")

    from workbench.backends.emulator import EmulatorBackend

    return EmulatorBackend()


def uses_emulator(backend: str, target: str, check: bool | None) -> bool:
    """Whether a launch with no other option of the emulator's would run on it."""
    if _is_nvidia(target):
        return False
    return backend == "emulator" or (backend == "auto" and bool(check or not matching_gpu(target)))


def matching_gpu(target: str) -> Gpu | None:
    found = cuda_runtime.inventory() if _is_nvidia(target) else inventory()
    return next((gpu for gpu in found.gpus if gpu.target == target), None)


def cuda_gpu(target: str, ordinal: int | None = None) -> Gpu:
    """The first NVIDIA GPU of this target, or the one with this ordinal if it is of it."""
    gpus, obstacle = cuda_runtime.inventory()
    gpus = tuple(gpu for gpu in gpus if ordinal in (None, gpu.ordinal))
    if gpu := next((gpu for gpu in gpus if gpu.target == target), None):
        return gpu
    present = ", ".join(f"{gpu.name} ({gpu.target})" for gpu in gpus)
    raise Unsupported(
        f"there is no {target} GPU, and the emulator runs only AMD code: "
        f"{obstacle or f'found only {present}'}"
    )


def _cuda_backend(name: str, request: Request, needs: list[str]) -> Backend:
    from workbench.backends.cuda.backend import CudaBackend

    target = request.code.target.name
    if name not in ("auto", "cuda"):
        raise Unsupported(f"only the cuda backend runs {target} code; the {name} backend cannot")
    if needs:
        raise Unsupported(f"only the emulator gives {' and '.join(needs)}, and not for {target}")
    return CudaBackend(cuda_gpu(target, request.arguments.device))


def _is_nvidia(target: str) -> bool:
    return target in TARGETS and TARGETS[target].vendor == "nvidia"


def _emulator_options(request: Request) -> list[str]:
    asked = {
        "check=True": request.check,
        "timing=True": request.timing,
        f"sample={request.sample}": request.sample is not None,
        f"schedule={request.schedule!r}": request.schedule != "early",
    }
    return [option for option, is_asked in asked.items() if is_asked]
