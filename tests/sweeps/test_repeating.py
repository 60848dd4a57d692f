"""A sweep's row holds all that is needed to get its result again."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

import workbench as wb
from workbench.experiments.sweeps.points import expand

AXES = {
    "seed": [0, "0", 7],
    "mode": [0, 1],
    "s": [5, (5, 9), "3,3"],
    "s_k": [-1, 5, (5, -1), (9, 9)],
    "h_k": [-1, 1, 2],
    "d_v": [-1, 8],
    "mask": ["t", "xb:4", "g:0,3", "t:-1,0,2", "b:-1,-1"],
    "bias": ["e:1", "alibi"],
    "scale_s": [0, 1 / 3, -1e-7],
    "s_kpad": [-1, 16],
    "squant": [0, "pt"],
    "init_sink": [0, 0.5],
    "v": [0, 1],
}


@pytest.mark.parametrize("axes", [{"seed": 0}, {"v": 0, "s": 200}])
def test_a_row_repeats_from_its_own_problem(axes):
    with ThreadPoolExecutor(1) as executor:
        table = wb.sweep(
            "-prec=bf16 -b=1 -h=1 -d=64 -s=128", executor=executor, timing=False, **axes
        )
    again = wb.run(table["problem"][0], timing=False)
    assert (again.validation.max_error, again.sampled) == tuple(
        table.loc[0, ["max_error", "sampled"]]
    )
    assert again.problem.seed == table["seed"][0]


@pytest.mark.filterwarnings("ignore:.*batch mode uses only the first")
def test_any_flags_come_back_from_the_problem_column():
    generator, compared = random.Random(0), 0
    for _ in range(200):
        axes = {name: [generator.choice(AXES[name])] for name in generator.sample(list(AXES), 5)}
        (point,) = expand([wb.Problem(prec="fp8", b=4, h=2, s=5, d=16)], axes)
        try:
            ran = point.problem()
        except wb.WorkbenchError:
            continue
        again = wb.Problem.from_flags(point.columns()["problem"])
        assert again == ran and again.k_lengths == ran.k_lengths
        compared += 1
    assert compared > 100
