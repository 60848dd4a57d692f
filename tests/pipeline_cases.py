"""The problems and checks that the tests of every pipeline share."""

import workbench as wb

FEATURES = [
    "-h=6 -h_k=2 -iperm=0 -operm=0",
    "-s=1 -s_k=1",
    "-s_k=0",
    "-s=129 -s_k=65 -mask=b",
    "-s=260 -s_k=260 -mask=t",
    "-s=300 -s_k=400 -mask=b:20,3,70",
    "-s=300 -s_k=300 -mask=t:2,0,2",
    "-mask=xb:33",
    "-mask=g:-3,9",
    "-init_sink=1 -mask=b -s_k=100",
    "-b=4 -mode=1 -s=130,0,1,40 -s_k=70,9,0,193 -s_qpad=140,8,1,41 -s_kpad=80,9,5,200 -mask=b",
    "-q_eff_lens=7,130 -kv_eff_lens=129,3",
    "-d=40 -d_v=24",
    "-scale_s=-0.3 -mask=t",
    "-bias=e:2 -mask=t",
    "-bias=e:1 -mode=1 -s=70,140",
    "-bias=a:1",
    "-bias=a -mask=t:40,5 -logits_soft_cap=3",
    "-logits_soft_cap=10000",
    "-d=37 -d_v=51",
    "-vlayout=c -s_k=131",
]


def assert_clean(run):
    assert run.valid, f"{run.problem.to_flags()} on {run.variant.name}: {run.validation}"
    if run.launch is not None:
        assert run.launch.findings.empty, run.launch.findings.to_string()


def assert_lean(variant):
    kernel = variant.compile()
    texts = [instruction.text for instruction in kernel.code.instructions(kernel.info)]
    assert "warning" not in kernel.log
    assert kernel.info.scratch_bytes == 0
    # A buffer descriptor that ends up in vector registers makes each load a loop over lanes.
    assert not any(text.startswith("v_cmp_eq_u64") for text in texts)


def random_problem(generator, dropout):
    pick = generator.choice

    def lengths(count):
        edge = pick([0, 16, 32, 64, 128, 256])
        return [max(0, pick([edge + pick([-1, 0, 1]), generator.randrange(330)])) for _ in count]

    b, h_k, group = pick([1, 2, 3]), pick([1, 2]), pick([False, True])
    d, d_v = pick([(32, 32), (64, 64), (128, 128), (192, 128), (256, 256)])
    step = pick([0, 0, 0, 8, 8, 1])
    s, s_k = lengths(range(b)), lengths(range(b))
    left, right = pick([-1, 0, 5, 64, 100]), pick([-1, 0, 0, 7, 70])
    window = f"{pick('tb')}:{left},{right}"
    masks = ["0", "t", "b", window, f"{window},{pick([1, 4, 65])}", f"x{pick('tb')}:{left}"]
    flags = {
        "prec": pick(["fp16", "bf16"]),
        "b": b,
        "h": h_k * pick([1, 1, 3]),
        "h_k": h_k,
        "d": d - step * generator.randrange(4),
        "d_v": d_v - step * generator.randrange(4),
        "mask": pick([*masks, f"g:{left},{right}"]),
        "bias": pick(["n"] * 6 + ["e", "e:1", "e:2", "a", "a:1"]),
        "logits_soft_cap": pick([0] * 7 + [2.5]),
        "vlayout": pick("rrrrrrrrrc"),
        "p_drop": pick([0, 0, 0.3]) if dropout else 0,
        "seed": generator.randrange(1, 1000),
        **{name: pick([0, 1]) for name in ("iperm", "operm", "lse", "init_sink")},
    }
    if group:
        flags |= {"mode": 1, "s": s, "s_k": s_k}
        if pick([False, True]):
            flags |= {"s_qpad": [n + 3 for n in s], "s_kpad": [n + pick([0, 40]) for n in s_k]}
    else:
        flags |= {"s": max(s), "s_k": max(s_k)}
        if pick([False, True]):
            flags |= {"q_eff_lens": s, "kv_eff_lens": s_k}
    return wb.Problem(**flags)
