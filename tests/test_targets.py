"""A target's facts stand in workbench/targets, and code elsewhere asks for them."""

import ast
import pickle
import re
from dataclasses import replace
from pathlib import Path

import pytest

from workbench.emulator.native import core
from workbench.targets import TARGETS, Feature, find_target

ROOT = Path(__file__).parent.parent
NAME = re.compile(r"gfx\d{3}\w*|sm_\d\w*")
START_OF_NAME = re.compile(r"gfx\d*|sm_")
# Tables of other people's files and measurements, which are listed by target where they come from.
LISTS_BY_TARGET = {
    "workbench/experiments/baselines/amd_attention.py",
    "workbench/experiments/calibration/microbenchmarks.py",
}
NAME_IN_CPP = re.compile(r'"(gfx\d|sm_\d)\w*"|(==|!=|\bcase)\s*[\w:]*(gfx|sm_)\d|__gfx\d+__')


def spells(node, pattern, constants):
    if isinstance(node, (ast.Tuple, ast.List, ast.Set)):
        return any(spells(item, pattern, constants) for item in node.elts)
    if isinstance(node, ast.Name):
        return node.id in constants
    return isinstance(node, ast.Constant) and bool(pattern.fullmatch(str(node.value)))


def comparisons(source, tables=True):
    """The lines that compare with a target's name, test how it starts, or key a table by it."""
    tree = ast.parse(source)
    constants = {
        target.id
        for node in tree.body
        if isinstance(node, ast.Assign) and spells(node.value, NAME, ())
        for target in node.targets
        if isinstance(target, ast.Name)
    }
    for node in ast.walk(tree):
        match node:
            case ast.Compare(left, _, others):
                found = any(spells(side, NAME, constants) for side in (left, *others))
            case ast.MatchValue(value):
                found = spells(value, NAME, constants)
            case ast.Call(ast.Attribute(attr="startswith"), [start]):
                found = spells(start, NAME, constants) or spells(start, START_OF_NAME, ())
            case ast.Dict(keys) if tables:
                found = any(spells(key, NAME, constants) for key in keys)
            case _:
                found = False
        if found:
            yield node.lineno


@pytest.mark.parametrize(
    "source",
    [
        'wide = target.name != "gfx1250"',
        'ok = target in ("gfx942", "gfx950")',
        'HOPPER = "sm_90"\nok = target == HOPPER',
        'new = name.startswith("gfx12")',
        'WAVES = {"gfx950": 64}',
        'match name:\n  case "gfx942": pass',
    ],
)
def test_the_search_finds_a_comparison(source):
    assert list(comparisons(source))


def test_no_python_compares_a_targets_name():
    files = {path.relative_to(ROOT).as_posix() for path in ROOT.glob("workbench/**/*.py")}
    assert files > LISTS_BY_TARGET
    found = [
        f"{name}:{line}"
        for name in sorted(files)
        if not name.startswith("workbench/targets/")
        for line in comparisons((ROOT / name).read_text(), name not in LISTS_BY_TARGET)
    ]
    assert found == []


def test_no_cpp_compares_a_targets_name():
    """kernels/arch has the targets' own headers, and kernels/compat follows HIP's macros."""
    assert NAME_IN_CPP.search("if (family == Family::gfx942)")
    files = [
        path
        for pattern in ("workbench/**/*.[ch]pp", "workbench/**/*.[ch]", "kernels/**/*.hpp")
        for path in ROOT.glob(pattern)
        if path.relative_to(ROOT).parts[:2] not in (("kernels", "arch"), ("kernels", "compat"))
    ]
    assert files
    found = [
        f"{path.relative_to(ROOT)}:{number}"
        for path in files
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if NAME_IN_CPP.search(line.partition("//")[0])
    ]
    assert found == []


def test_the_core_builds_a_table_for_any_features():
    """Such as RDNA4's: gfx1250's spellings, without its copies and its deep matrix ops."""
    features = Feature.WMMA | Feature.SIZED_MNEMONICS | Feature.STORE_COUNTER
    table = core().definitions(features)
    assert table["global_store_b32"]["queue"] == "store"
    lacking = {"global_store_dword", "tensor_load_to_lds", "global_load_async_to_lds_b32"}
    assert lacking.isdisjoint(table)
    assert not any(definition["pipe"] == "matrix" for definition in table.values())


@pytest.mark.parametrize("name", TARGETS)
def test_a_targets_traits_agree(name):
    target = find_target(name)
    assert pickle.loads(pickle.dumps(target)) == target != replace(target, name="other")
    if target.is_emulated:
        isa = target.isa
        assert target.has(Feature.STORE_COUNTER) == ("store" in isa.counters)
        assert target.has(Feature.TENSOR_COPIES) == ("tensor" in isa.counters)
        assert target.lds_banks == max(rule.banks for rule in isa.banks.reads.values())
        for rule in (*isa.banks.reads.values(), *isa.banks.writes.values()):
            assert sum(rule.phases) == 2**target.wave_size - 1  # Each lane is served once.


def test_the_emulator_and_the_model_count_the_same_compute_units():
    from workbench.model.devices import device_for

    for target in TARGETS.values():
        assert not target.devices or target.compute_units == device_for(target).compute_units
