"""`pipeline="ck:qr_async"`: one of CK's own instances as a Variant."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

from workbench.api.kernel import Kernel
from workbench.fmha.pipelines.ck import calls, fields, generator, instances
from workbench.fmha.pipelines.ck.checkout import checkout, root_of
from workbench.fmha.pipelines.ck.compiler import Builder
from workbench.fmha.pipelines.ck.downloads import available
from workbench.fmha.pipelines.ck.instances import Instance
from workbench.fmha.pipelines.ck.samples import SeenRows, WholeHeads
from workbench.fmha.pipelines.knobs import Knobs, read_knobs
from workbench.fmha.pipelines.tiles import Tile
from workbench.fmha.pipelines.variant import Plan, Policy, Step
from workbench.fmha.problem import Problem, paging
from workbench.fmha.problem.inputs import Tensors
from workbench.fmha.problem.masks import NO_LIMIT
from workbench.support.errors import Unsupported, WorkbenchError
from workbench.support.spelling import unknown_name
from workbench.targets import Feature, Target, find_target
from workbench.toolchain.compiler import define_flags
from workbench.toolchain.discovery import find_compiler

PREFIX = "ck:"
_SHARED = frozenset(
    {"group_mode", "mask", "bias", "alibi", "lse", "soft_cap", "column_major_v", "descale"}
)
_FORWARD = _SHARED | {"padded_lengths", "effective_lengths"}
_CACHED = _SHARED | {"effective_lengths", "paged_kv", "cache_batch_idx"}
# What each can be asked for; CK's dispatcher then says whether it has such an instance.
_FEATURES = {
    **dict.fromkeys(("auto", "qr", "qr_async", "qr_async_trload"), _FORWARD),
    "v3": frozenset({"mask", "effective_lengths"}),
    "splitkv": _CACHED | {"split_kv"},
    "pagedkv": _CACHED,
}
_APIS = {"splitkv": generator.SPLIT, "pagedkv": generator.PAGED}
CK_PIPELINES = tuple(PREFIX + kind for kind in _FEATURES)
_ALL_OF_QR = 1  # The receipt that also has qr where CK prefers qr_async.
_PAGE_STEP = 128
_V3_DEPTH = 128


def offered() -> tuple[str, ...]:
    """Those that a menu should list."""
    return CK_PIPELINES if available() else ()


def is_ck(pipeline: object) -> bool:
    return isinstance(pipeline, str) and pipeline.startswith(PREFIX)


def read_name(pipeline: str) -> tuple[str, str | None]:
    """The kind and the checkout in `ck:KIND` or `ck:KIND@CHECKOUT`."""
    kind, at, source = pipeline.removeprefix(PREFIX).partition("@")
    if at and not source:
        raise WorkbenchError(f"{pipeline!r} names no checkout after the @")
    # Another checkout may have pipelines that the wheel's lacks.
    if kind not in _FEATURES and not (source and re.fullmatch(r"\w+", kind)):
        raise Unsupported(unknown_name("pipeline", PREFIX + kind, CK_PIPELINES))
    return kind, str(root_of(source)) if source else None


def ck_variant(
    problem: Problem, target: str, pipeline: str, given: Mapping[str, object]
) -> CkVariant:
    (kind, source), knobs, gpu = read_name(pipeline), read_knobs(given), find_target(target)
    try:
        if reasons := list(_objections(kind, problem, gpu, knobs)):
            raise Unsupported(", ".join(reasons))
        builder = Builder(checkout(source), gpu, find_compiler())
        if kind == "v3":
            instance, tile = instances.v3_instance(builder, problem.prec, problem.mask.active)
        else:
            instance = _choose(builder, kind, problem, knobs)
            tile = instances.tile_in(instance.name)
        chosen = {"m0": tile.m0, "n0": tile.n0}
        if chosen | knobs != chosen:
            raise Unsupported(f"has only the tile {tile}")
    except Unsupported as refusal:
        raise Unsupported(
            f"no kernel for this problem on {target}: {pipeline}: {refusal}"
        ) from None
    return CkVariant(instance.name, pipeline, gpu.name, tile, chosen, instance, problem)


def _objections(kind: str, p: Problem, target: Target, knobs: Knobs) -> Iterator[str]:
    if target.vendor != "amd":
        yield f"not built for {target.name}"
    if missing := p.features - _FEATURES.get(kind, _FORWARD):
        yield f"does not support {' or '.join(sorted(missing))} here"
    if foreign := knobs.keys() - {"m0", "n0"}:
        yield f"has no knob {' or '.join(sorted(foreign))}"
    if min(p.mask.left, p.mask.right) < 0:
        yield "takes no window that leaves out the diagonal"
    is_causal = p.mask.left >= NO_LIMIT and p.mask.right == 0
    if p.bias_kind == "alibi" and p.lse and is_causal:
        yield "shifts each row's ALiBi terms under a causal mask, so its LSE is not the reference's"
    if p.page_block_size % _PAGE_STEP:
        yield f"takes pages of a multiple of {_PAGE_STEP} keys"
    if kind in _APIS and (p.q_eff_lens or (p.kv_eff_lens and not paging.is_paged(p))):
        yield "takes effective lengths only for a cache's keys"
    if kind == "v3":  # It has no dispatcher that would refuse these.
        if not target.has(Feature.MFMA | Feature.TRANSPOSING_LOADS):
            yield f"not built for {target.name}"
        if (p.d, p.d_v) != (_V3_DEPTH, _V3_DEPTH) or p.prec not in ("fp16", "bf16"):
            yield f"takes fp16 or bf16 with d={_V3_DEPTH}"
        if p.mask.active and not is_causal:
            yield "takes no window"


def _choose(builder: Builder, kind: str, problem: Problem, knobs: Knobs) -> Instance:
    api = _APIS.get(kind, generator.FORWARD)
    receipt = generator.usual_receipt(problem.prec) or (_ALL_OF_QR if kind == "qr" else 0)
    pattern = f"*_{problem.prec}_*"
    if knobs:
        pattern += f"_b{knobs.get('m0', '*')}x{knobs.get('n0', '*')}x*x*x*x*_r*"
    if api is generator.FORWARD and kind != "auto":
        pattern += f"_{kind}_v[rc]_*"
    chooser = instances.chooser(builder, [api], pattern, receipt, calls.caller(api.function))
    program = calls.program(builder, [chooser])
    answer = calls.call(program, builder.target, fields.scalars(problem), fields.pointers(problem))
    if not (choices := generator.choices_in(answer.text)):
        raise Unsupported("CK's dispatcher has no such instance")
    answer.check_took(fields.essentials(problem))
    return instances.generated_instance(builder, choices[0], receipt)


@dataclass(frozen=True)
class CkVariant:
    name: str
    pipeline: str
    target: str
    tile: Tile
    knobs: Knobs
    instance: Instance = field(repr=False)
    problem: Problem = field(repr=False)  # An instance's host code may choose among kernels.

    @property
    def policy(self) -> Policy:
        return {}

    @property
    def source(self) -> str:
        return f"// CK {self.instance.builder.checkout.digest}\n{self.instance.files[0][1]}"

    def compile(self, defines: Mapping[str, object] | None = None) -> Kernel:
        kernel = self._kernels[0]
        return self.instance.kernels(define_flags(defines))[kernel.name] if defines else kernel

    def helpers(self, problem: Problem) -> Sequence[Kernel]:
        return self._launched(problem)[1:]

    def plan(self, problem: Problem, tensors: Tensors, kernel: Kernel | None = None) -> Plan:
        if len(self.instance.files) == 1:
            bind = partial(self._bound, problem, {}, kernel)
            rows = SeenRows(problem, tensors, self.tile.m0, bind)
            return Plan(bind(tensors), tensors.outputs, rows)
        workspaces = fields.split_workspaces(problem)
        steps = self._bound(problem, workspaces, kernel, tensors)
        heads = WholeHeads(problem, [step.binding.grid for step in steps])
        return Plan(steps, tensors.outputs, heads.rows, workspaces, widen=heads.widen)

    @cached_property
    def _kernels(self) -> list[Kernel]:
        return self._launched(self.problem)

    def _launched(self, problem: Problem) -> list[Kernel]:
        steps = self._steps(fields.scalars(problem), fields.pointers(problem), {})
        return [step.kernel for step in steps]

    def _bound(
        self, problem: Problem, workspaces: fields.Arrays, kernel: Kernel | None, tensors: Tensors
    ) -> list[Step]:
        scalars, arrays = fields.bound(problem, tensors, find_target(self.target), workspaces)
        steps = self._steps(scalars, list(arrays), arrays)
        return [steps[0]._replace(kernel=kernel), *steps[1:]] if kernel else steps

    def _steps(
        self, scalars: fields.Scalars, pointers: list[str], arrays: fields.Arrays
    ) -> list[Step]:
        kernels, target = self.instance.kernels(), find_target(self.target)
        answer = calls.call(self.instance.caller(), target, scalars, pointers, kernels.values())
        steps = answer.steps(kernels, arrays)
        if not (answer.served and steps):
            raise Unsupported(f"{self.name} does not serve this problem")
        answer.check_took(pointers)
        return steps
