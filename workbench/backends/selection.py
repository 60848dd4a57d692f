"""Chooses the backend for a launch."""

from workbench.backends.hip import HipBackend
from workbench.backends.hip_runtime import Gpu, inventory
from workbench.backends.interface import Backend, Request
from workbench.errors import Unsupported, WorkbenchError

BACKENDS = ("auto", "emulator", "hip")


def select_backend(name: str, request: Request) -> Backend:
    """`auto` takes a GPU of the code object's target, unless the request needs the emulator."""
    if not isinstance(name, str) or name not in BACKENDS:
        raise WorkbenchError(f"unknown backend {name!r}; the backends are {', '.join(BACKENDS)}")
    target = request.code.target.name
    needs = _emulator_options(request)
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
    return backend == "emulator" or (backend == "auto" and bool(check or not matching_gpu(target)))


def matching_gpu(target: str) -> Gpu | None:
    return next((gpu for gpu in inventory().gpus if gpu.target == target), None)


def _emulator_options(request: Request) -> list[str]:
    asked = {
        "check=True": request.check,
        "timing=True": request.timing,
        f"sample={request.sample}": request.sample is not None,
        f"schedule={request.schedule!r}": request.schedule != "early",
    }
    return [option for option, is_asked in asked.items() if is_asked]
