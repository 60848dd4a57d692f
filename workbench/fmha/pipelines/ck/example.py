"""CK's tile_example_fmha_fwd, linked with only the instances that one command line needs."""

from __future__ import annotations

import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from workbench.fmha.pipelines.ck import generator, instances
from workbench.fmha.pipelines.ck.compiler import FAST_EXP2, Builder, read_build
from workbench.fmha.pipelines.ck.generator import Choice
from workbench.support.errors import WorkbenchError
from workbench.toolchain import cache
from workbench.toolchain.containers import offload_bundle

NAME = "tile_example_fmha_fwd"
_MAIN = "example_fmha_fwd.cpp"
_ONLY_CHOOSE = ("-v=0", "-json=0")

Runner = Callable[[list[str]], "subprocess.CompletedProcess[str]"]


def build_example(builder: Builder, words: Sequence[str], runtime: Path, run: Runner) -> Path:
    """The program, which is CK's code throughout. `run` runs a command on an emulated GPU.

    The example first runs with dispatchers that only name their choice. So any flag of any
    checkout has its own meaning. Where it names none, the program says why when it is run.
    """
    flags = dict(word.partition("=")[::2] for word in words)
    prec = flags.get("-prec", "fp16")
    receipt = generator.usual_receipt(prec)
    apis = [api for api in generator.APIS if api.is_in(builder.checkout)]
    objects = [_main(builder, apis, with_reference=flags.get("-v") == "2")]
    chooser = instances.chooser(builder, apis, f"*_{prec}_*", receipt)
    trial = builder.link("choose", [*objects, chooser], runtime=runtime)
    kept = [word for word in words if not word.startswith(("-v=", "-json="))]
    for choice in _choices([str(trial), *kept, *_ONLY_CHOOSE], run):
        instance = instances.generated_instance(builder, choice, receipt)
        bundles = [_bundle(builder, folder) for folder in instance.device_builds()]
        objects += instance.host_objects(bundles=bundles)
    return builder.link(NAME, objects, runtime=runtime)


def _choices(command: list[str], run: Runner) -> list[Choice]:
    key = cache.key_of(command)  # The program's path stands for all that it was built from.
    if (output := cache.read("ck/choices", key)) is None:
        done = run(command)
        output = done.stdout
        if generator.choices_in(output) and not done.returncode:
            cache.write("ck/choices", key, output)
    return generator.choices_in(output)


def _main(builder: Builder, apis: Sequence[generator.Api], with_reference: bool) -> Path:
    """Its only kernel is the reference of -v=2."""
    try:
        text = (builder.checkout.example / _MAIN).read_text("utf-8", "replace")
    except OSError as error:
        raise WorkbenchError(f"cannot read {error.filename}: {error.strerror}") from None
    switches = [f"-D{api.switch}={int(api in apis)}" for api in generator.APIS if api.switch]
    digest, bundle = builder.checkout.shell_digest, offload_bundle(builder.target.name, b"")
    flags = [*FAST_EXP2, *switches]
    if with_reference:
        doing = "compiling CK's reference kernel"
        bundle = _bundle(builder, builder.device(_MAIN, text, flags, doing, digest))
    doing = f"compiling {_MAIN} (about half a minute)"
    return builder.host(_MAIN, text, [*flags, "-O2"], doing, digest, bundle)


def _bundle(builder: Builder, folder: Path) -> bytes:
    return offload_bundle(builder.target.name, read_build(folder).code)
