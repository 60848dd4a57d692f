"""Runs CK's generate.py, and turns its dispatcher into one that only names what it would call."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from workbench.fmha.pipelines.ck.checkout import Checkout
from workbench.support.errors import Unsupported, WorkbenchError
from workbench.toolchain import cache


class Api(NamedTuple):
    name: str  # As generate.py takes it.
    function: str  # Its dispatcher, which is also how the names of its files begin.
    switch: str  # The macro that makes the example call it.

    def is_in(self, checkout: Checkout) -> bool:
        return (checkout.example / f"codegen/ops/fmha_{self.name}.py").exists()


FORWARD = Api("fwd", "fmha_fwd", "")
SPLIT = Api("fwd_splitkv", "fmha_fwd_splitkv", "CK_TILE_FMHA_FWD_SPLITKV_API")
PAGED = Api("pagedkv_prefill", "fmha_fwd_pagedkv", "CK_TILE_FMHA_FWD_PAGEDKV_API")
APPEND = Api("fwd_appendkv", "fmha_fwd_appendkv", "CK_TILE_FMHA_FWD_APPENDKV_API")
APIS = (FORWARD, SPLIT, PAGED, APPEND)

_ALIAS = re.compile(r"\busing (\w+)\s*=\s*([^;]+);")
_TRAITS = re.compile(r"fmha_\w+_traits_<")
_ALIAS_OR_CALL = re.compile(
    r"\busing (?P<alias>\w+)\s*=\s*(?P<traits>fmha_\w+_traits_<[^;]+);"
    r"|\breturn fmha_\w+_<(?P<arguments>[^;]*)>\(s, a\);"
)
_ANSWER = re.compile(r"^wb-choice (\w+) (.*)$", re.MULTILINE)


class Generated(NamedTuple):
    dispatcher: str
    instances: dict[str, str]  # The text of each, by its name.


class Choice(NamedTuple):
    """What one call of a dispatcher runs: an instance, and for split KV the one that combines."""

    api: Api
    names: tuple[str, ...]


def usual_receipt(prec: str) -> int:
    """CK leaves fp32 out of its default set."""
    return 800 if prec == "fp32" else 0


def generate(
    checkout: Checkout, target: str, api: Api, patterns: Sequence[str], receipt: int
) -> Generated:
    """`patterns` filter the instances' names: one, or one for each name of a Choice."""
    if not api.is_in(checkout):
        raise Unsupported(f"{checkout.root} has no {api.function}")
    both = [patterns[-1], patterns[0]]  # The combining kernel's comes first.
    options = ["--api", api.name, "--filter", "@".join(both) if api is SPLIT else patterns[0]]
    options += ["--receipt", str(receipt)]
    if '"--targets"' in (checkout.example / "generate.py").read_text("utf-8", "replace"):
        options += ["--targets", target]
    switches = sorted(item for item in os.environ.items() if item[0].startswith("CK_TILE_"))
    key = cache.key_of(checkout.generator_digest, options, switches)
    if (files := cache.read("ck/generated", key)) is None:
        files = _run(checkout, options)
        checkout.check_unchanged()
        cache.write("ck/generated", key, files)
    if (dispatcher := files.pop(f"{api.function}_api", None)) is None:
        raise WorkbenchError(f"{checkout.example}/generate.py wrote no {api.function}_api.cpp")
    return Generated(dispatcher, {re.sub(r"_gfx\w+$", "", name): files[name] for name in files})


def generate_only(checkout: Checkout, target: str, choice: Choice, receipt: int) -> Generated:
    """A dispatcher that knows no other instance, and those of `choice` in its order."""
    dispatcher, texts = generate(checkout, target, choice.api, choice.names, receipt)
    return Generated(dispatcher, {name: texts[name] for name in choice.names})


def chooser(api: Api, generated: Generated) -> str:
    """The dispatcher with CK's own conditions, printing names where it called an instance."""
    names = {traits: name for name, text in generated.instances.items() for traits in _traits(text)}
    in_scope: dict[str, str] = {}

    def rewrite(match: re.Match[str]) -> str:
        if match["alias"]:
            in_scope[match["alias"]] = names.get(_plain(match["traits"]), "?")
            return ""
        used = [
            in_scope[word] for word in re.findall(r"\w+", match["arguments"]) if word in in_scope
        ]
        return f'return std::puts("\\nwb-choice {api.name} {" ".join(used)}"), 1.0f;'

    return "#include <cstdio>\n" + _ALIAS_OR_CALL.sub(rewrite, generated.dispatcher)


def choices_in(output: str) -> list[Choice]:
    """What a chooser printed."""
    apis = {api.name: api for api in APIS}
    found = [Choice(apis[api], tuple(names.split())) for api, names in _ANSWER.findall(output)]
    if any("?" in choice.names or not choice.names for choice in found):
        raise WorkbenchError("CK's dispatcher calls an instance that generate.py did not write")
    return list(dict.fromkeys(found))


def _run(checkout: Checkout, options: list[str]) -> dict[str, str]:
    script = checkout.example / "generate.py"
    try:
        with tempfile.TemporaryDirectory(prefix="workbench-") as scratch:
            command = [sys.executable, "-B", str(script), *options, "--output_dir", scratch]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
            files = sorted(Path(scratch).rglob("*.cpp"))
            texts = {path.stem: path.read_text("utf-8", "replace") for path in files}
    except OSError as error:
        raise WorkbenchError(f"cannot run {script}: {error}") from None
    if done.returncode:
        raise WorkbenchError(f"{script} failed:\n{done.stderr.strip()[-2000:]}")
    return texts


def _traits(instance: str) -> list[str]:
    """The traits that an instance is specialised for, spelled as the dispatcher spells them."""
    aliases: Mapping[str, str] = dict(_ALIAS.findall(instance))
    return [
        _plain(re.sub(r"\w+", lambda word: aliases.get(word[0], word[0]), meaning))
        for meaning in aliases.values()
        if _TRAITS.match(meaning)
    ]


def _plain(code: str) -> str:
    return re.sub(r"//.*|/\*.*?\*/|\s", "", code)
