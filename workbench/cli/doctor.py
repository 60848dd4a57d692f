"""Say which tools were found, and give the command for each that is missing.

Exits 0 if kernels can be compiled and run here, and 1 if not.
"""

import argparse
import importlib.metadata
import os
import platform
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable

import numpy as np

from workbench.api.kernel import compile
from workbench.backends.cuda import runtime as cuda_runtime
from workbench.backends.hip.runtime import inventory, runtime_version
from workbench.cli import FAILED
from workbench.emulator import native
from workbench.support.errors import WorkbenchError
from workbench.toolchain import nvrtc
from workbench.toolchain.cache import cache_folder
from workbench.toolchain.disassembler import find_disassembler
from workbench.toolchain.discovery import find_compiler

TRIAL_KERNEL = "__global__ void triple(int* x) { x[__builtin_amdgcn_workitem_id_x()] *= 3; }"


def configure(parser: argparse.ArgumentParser) -> None:
    """There are no options."""


def execute(arguments: argparse.Namespace) -> int:
    needed = {"python": _python, "clang": _clang, "libLLVM": _libllvm, "emulator": _emulator}
    optional = {
        "cache": _cache,
        "GPU": _gpus,
        "NVRTC": nvrtc.version,
        "NVIDIA GPU": _nvidia_gpus,
        "Triton": lambda: _package("triton", "'fmha-workbench[triton]'"),
        "JupyterLab": lambda: _package("jupyterlab", "jupyterlab"),
    }
    works = [_report(part, examine, "MISSING") for part, examine in needed.items()]
    found = {part: _report(part, examine, "absent") for part, examine in optional.items()}
    if all(works):
        print("Ready.")
    elif found["NVRTC"] and found["NVIDIA GPU"]:
        print("Ready for sm_90 alone. For AMD targets, mend the first line marked MISSING.")
    else:
        print("Not ready: mend the first line marked MISSING.")
        return FAILED
    return 0


def _report(part: str, examine: Callable[[], str], failure: str) -> bool:
    try:
        state, detail = "ok", examine()
    except WorkbenchError as error:
        state, detail = failure, str(error)
    print(f"{part:<11}{state:<8}{detail}")
    return state == "ok"


def _python() -> str:
    return f"{platform.python_version()} at {sys.executable}"


def _clang() -> str:
    compiler = find_compiler()
    version = compiler.version.partition(" (")[0]
    return f"{version} at {compiler.clang[0]}, with {' '.join(compiler.linker)}"


def _libllvm() -> str:
    disassembler = find_disassembler()
    return f"{'.'.join(map(str, disassembler.version))} at {disassembler.path}"


def _emulator() -> str:
    """In a process of its own, which a core that was built for another CPU would kill."""
    level = native.simd_level()
    command = [sys.executable, "-c", f"import {__name__} as doctor; doctor.try_a_kernel()"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    trial = subprocess.run(command, env=environment, capture_output=True, text=True)
    if trial.returncode < 0:
        cause = signal.Signals(-trial.returncode)
        why = "it was built for another CPU" if cause == signal.SIGILL else "it may be damaged"
        raise WorkbenchError(f"the {level} core died of {cause.name}: {why}. {native.REBUILD}")
    if trial.returncode:
        raise WorkbenchError(trial.stderr.strip())
    return f"a trial kernel compiles and runs, on the {level} core"


def try_a_kernel() -> None:
    """Exits with the cause unless it gives the right result, and the model can time it."""
    values = np.arange(64, dtype=np.int32)
    try:
        compile(TRIAL_KERNEL).launch(1, 64, [values], backend="emulator").profile()
    except ImportError as error:
        sys.exit(f"{error}. {native.REBUILD}")
    except WorkbenchError as error:
        sys.exit(str(error))
    if not np.array_equal(values, 3 * np.arange(64)):
        sys.exit("a trial kernel gave wrong results")


def _cache() -> str:
    folder = cache_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as trial:
            trial.write(b"trial")
    except OSError as error:
        raise WorkbenchError(
            f"cannot write to {folder}: {error.strerror}. Run: export WORKBENCH_CACHE=FOLDER"
        ) from None
    return str(folder)


def _gpus() -> str:
    gpus, obstacle = inventory()
    if not gpus:
        raise WorkbenchError(f"{obstacle}. Launches use the emulator")
    return f"{', '.join(map(str, gpus))}, HIP {'.'.join(map(str, runtime_version()))}"


def _nvidia_gpus() -> str:
    gpus, obstacle = cuda_runtime.inventory()
    if not gpus:
        raise WorkbenchError(f"{obstacle}. Only the target sm_90 needs one")
    return f"{', '.join(map(str, gpus))}, driver {cuda_runtime.driver_version()}"


def _package(name: str, requirement: str) -> str:
    try:
        return importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        raise WorkbenchError(f"pip install {requirement}") from None
