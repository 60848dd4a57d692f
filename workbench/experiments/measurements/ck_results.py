"""Reads the result lines of CK's tile_example_fmha_fwd, and of `workbench run`, out of a log."""

import os
import re
from typing import Any

import pandas as pd

from workbench.fmha.problem import Problem
from workbench.support.errors import WorkbenchError
from workbench.support.tables import located, plain_text, warn
from workbench.toolchain.files import decode_text, normalize_text, read_bytes

HEAD = re.compile(r"\[(\w+)\|(batch|group)\|(b[hs]{2}d)(?:-(b[hs]{2}d))?\]", re.IGNORECASE)
# A head that is mangled or cut still starts a result, whose time is not the previous one's.
START = re.compile(
    rf"{HEAD.pattern}(?:\s*b:)?|\bb(?=:\d+, h:)|\[[bfm]\w+\|[\w|-]*\s*\Z", re.IGNORECASE
)
ENDED = re.compile(r"gb/s|not supported", re.IGNORECASE)
CUT_VERDICT = re.compile(r"gb/s(\s*\(.*\))?,\s*(v|va|val|vali|valid:?)?\s*\Z", re.IGNORECASE)
FIELD = re.compile(r"\b(\w+):\s*(\[[\d, ]*\]|[^,\s\"]+)")
NUMBER = r"(\d{1,12}(?:\.\d+)?)"
RATES = re.compile(
    rf",\s+{NUMBER} ms,\s*{NUMBER} tflops,\s*{NUMBER} gb/s(\s*\((?:m|\s*\Z))?", re.IGNORECASE
)
PAIRS = {"h": ("h", "h_k"), "s": ("s", "s_k"), "d": ("d", "d_v")}
FLAGS = {
    **{name: name for name in ("b", "p_drop", "lse", "qscale", "squant", "num_splits")},
    **{name: name for name in ("page_block_size", "cache_batch_idx", "rotary_dim")},
    "v": "vlayout",
    "q_logical": "s",
    "k_logical": "s_k",
    "q_padded": "s_qpad",
    "k_padded": "s_kpad",
    "q_eff": "q_eff_lens",
    "kv_eff": "kv_eff_lens",
}
PRINTED_MS_STEP, PRINTED_RATE_STEP = 0.001, 0.01


def read_ck_results(source: str | os.PathLike[str]) -> pd.DataFrame:
    """One row for each result line in a file, or in the text itself."""
    place, text = _place_and_text(source)
    text = plain_text(re.sub(r"\x1b\[[\d;]*m", "", text))
    starts = list(START.finditer(text))
    if not any(start[1] for start in starts):
        raise WorkbenchError(f"{place} has no result line like '[fp16|batch|bhsd] b:2, h:8/8, ...'")
    rows: list[dict[str, Any]] = []
    headless, line, counted = [], 1, 0
    for start, end in zip(starts, [*(s.start() for s in starts[1:]), len(text)], strict=True):
        line, counted = line + text.count("\n", counted, start.start()), start.start()
        rest = text[start.start() : end]
        if not start[1]:
            headless.append(line)
        elif rows and end == len(text) and not ENDED.search(rest):
            warn(place, f"line {line} ends before its result does, and is skipped")
        else:
            with located(f"{place}, line {line}"):
                rows.append({"line": line, **_read_result(start, rest, place)})
            if end == len(text) and CUT_VERDICT.search(rest):
                warn(place, f"line {line} ends before its verdict")
    warn(place, "skipped, as they lack a start like [fp16|batch|bhsd]", headless)
    return pd.DataFrame(rows).astype(dict.fromkeys(["ms", "tflops", "gb_per_s"], float))


def holds_results(source: str | os.PathLike[str]) -> bool:
    return HEAD.search(_place_and_text(source)[1]) is not None


def _place_and_text(source: str | os.PathLike[str]) -> tuple[str, str]:
    if isinstance(source, str) and ("\n" in source or HEAD.search(source)):
        return "the text", normalize_text(source)
    return str(source), decode_text(read_bytes(source))


def _read_result(start: re.Match[str], rest: str, place: str) -> dict[str, Any]:
    """`rest` runs up to the next result: CK's own messages can break a line in two."""
    first, *later = rest.lower().split("\n")
    head = "".join([first, *(line for line in later if line.startswith(","))])
    head = re.split(r"[\d.,]{1,30} ms,|not supported", head)[0]
    fields = dict(FIELD.findall(head))
    if "dbias" in fields:
        raise WorkbenchError("it is a result of the backward pass; only forward ones can be read")
    if split := re.search(r"\w:[\d/]+,\d+", head):
        raise WorkbenchError(f"cannot read {split[0]!r}: CK writes no comma inside a number")
    if unknown := sorted(fields.keys() - {*FLAGS, *PAIRS, "bias", "mask", "scale_s", "valid"}):
        warn(place, f"these fields are not read: {', '.join(unknown)}")
    problem = _problem(start, fields)
    rest = re.split("not supported", rest, flags=re.IGNORECASE)[0]
    rates = RATES.search(rest)
    if rates is None and re.search(r"\d\s*ms,|tflops", rest, re.IGNORECASE):
        raise WorkbenchError("cannot read its time and rates")
    kernel = re.search(r",\s*(fmha_\w+)", rest)
    verdict = re.search(r"valid:(\w+)", rest, re.IGNORECASE)
    ms, tflops, gb_per_s = map(float, rates.groups()[:3]) if rates else (None, None, None)
    lengths_hidden = (
        problem.group and problem.b > 1 and not {"q_logical", "k_logical"} <= set(fields)
    )
    if ms is not None and tflops and PRINTED_RATE_STEP * ms < PRINTED_MS_STEP * tflops:
        implied = problem.flop / tflops / 1e9  # a short time has more digits in its rate
        ms = implied if abs(implied - ms) <= PRINTED_MS_STEP / 2 else ms
    return {
        "flags": problem.to_flags(),
        "kernel": kernel and kernel[1],
        "ms": ms,
        "tflops": tflops,
        "gb_per_s": gb_per_s,
        "valid": verdict and verdict[1].lower(),
        "origin": rates and ("modelled" if rates[4] else "measured"),
        "note": "the line gives only the first sequence's lengths" if lengths_hidden else "",
    }


def _problem(start: re.Match[str], fields: dict[str, str]) -> Problem:
    prec, mode, inputs, output = (word and word.lower() for word in start.groups())
    if missing := [name for name in ("b", *PAIRS, "mask") if name not in fields]:
        raise WorkbenchError(f"the result lacks {', '.join(missing)}")
    flags: dict[str, object] = {"prec": prec, "mode": mode, "iperm": inputs == "bhsd"}
    flags["operm"] = (output or inputs) == "bhsd"
    for field, names in PAIRS.items():
        both = re.fullmatch(r"(\d+)/(\d+)(?:\((\d+)\))?", fields[field])
        if both is None:
            raise WorkbenchError(f"cannot read {field}:{fields[field]}")
        flags.update(zip(names, both.groups(), strict=False))
        if both[3] and mode == "group" and fields["b"] == "1":
            flags["s_kpad"] = both[3]
    for field, flag in FLAGS.items():
        if field in fields:
            flags[flag] = fields[field].strip("[]").partition("(")[0]
    flags["rotary_interleaved"] = "(half" not in fields.get("rotary_dim", "")
    flags["vlayout"] = str(flags.get("vlayout", "r"))[:1]  # some versions print more after it
    flags["bias"] = re.sub(r"\[(\d)\]", r":\1", fields.get("bias", "n"))
    window = re.fullmatch(r"([tbg])\((-?\d+):(-?\d+)\)", fields["mask"])
    flags["mask"] = (
        "{}:{},{}".format(*window.groups()) if window else fields["mask"].replace("n", "0")
    )
    problem = Problem(**flags)
    scale = fields.get("scale_s", f"{problem.scale:g}")
    return problem if scale == f"{problem.scale:g}" else problem.replace(scale_s=scale)
