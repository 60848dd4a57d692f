"""Finds our libamdhip64, and makes other processes load it."""

import os
import shlex
import sys
from importlib.util import find_spec
from pathlib import Path

from workbench.support.errors import Unsupported, WorkbenchError
from workbench.targets import find_target

# The server gets these as they are now, whatever the program sets for itself.
PYTHONS_OWN = ("LD_AUDIT", "LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONHOME", "PYTHONPATH")
# With an audit module, the libraries that a program starts with take their thread-local storage
# from this reserve. The default of 512 bytes is too little for jemalloc.
SPARE_TLS = "glibc.rtld.optional_static_tls=8192"


def library_path() -> Path:
    # An editable install keeps what it builds in a second folder of the package.
    package = find_spec(__package__)
    for folder in (package and package.submodule_search_locations) or ():
        if (path := Path(folder, "libamdhip64.so")).exists():
            return path
    raise WorkbenchError("the workbench's libamdhip64 is not built; it needs x86-64 Linux")


def environment(target: str) -> dict[str, str]:
    """The variables under which a process, and its children, find an emulated `target` in HIP."""
    if not find_target(target).is_emulated:
        raise Unsupported(f"HIP programs run on AMD's targets, and {target} is not one")
    library = library_path()
    if ":" in str(library):
        raise Unsupported(f"the loader cannot be given {library}, as that path has a colon")
    server = ["/usr/bin/env", *(f"-u{name}" for name in PYTHONS_OWN)]
    server += [f"{name}={os.environ[name]}" for name in PYTHONS_OWN if name in os.environ]
    server += [sys.executable, "-P", "-m", f"{__package__}.server", target]
    return {
        "WORKBENCH_HIP_SERVER": f"{shlex.join(server)} &",
        "LD_AUDIT": _prefixed("LD_AUDIT", str(library.with_name("libredirect.so"))),
        "GLIBC_TUNABLES": _prefixed("GLIBC_TUNABLES", SPARE_TLS),
        "TRITON_LIBHIP_PATH": str(library),
    }


def _prefixed(variable: str, first: str) -> str:
    present = filter(None, os.environ.get(variable, "").split(":"))
    return ":".join(dict.fromkeys([first, *present]))
