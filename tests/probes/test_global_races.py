"""The compiler is the oracle: what C++ calls race-free is silent, and the rest is found."""

import itertools
import random

import numpy as np
import pytest

import workbench as wb

TARGETS = ["gfx942", "gfx950", "gfx1250"]
PRELUDE = r"""
#define T threadIdx.x
#define W blockIdx.x
#define LOAD(p, order, scope) __scoped_atomic_load_n(p, __ATOMIC_##order, scope)
#define STORE(p, x, order, scope) __scoped_atomic_store_n(p, x, __ATOMIC_##order, scope)
#define ADD(p, x, order, scope) __scoped_atomic_fetch_add(p, x, __ATOMIC_##order, scope)
#define SWAP(p, x, order, scope) __scoped_atomic_exchange_n(p, x, __ATOMIC_##order, scope)
#define FENCE(order, scope) __scoped_atomic_thread_fence(__ATOMIC_##order, scope)
#define SYSTEM __MEMORY_SCOPE_SYSTEM
#define DEVICE __MEMORY_SCOPE_DEVICE
#define GROUP __MEMORY_SCOPE_WRKGRP
"""


def build(bodies, target="gfx950"):
    head = 'extern "C" __global__ void k{}(unsigned* out, unsigned* work, unsigned* flag)'
    source = "".join(f"{head.format(n)} {{ {body} }}\n" for n, body in enumerate(bodies))
    built = wb.compile(PRELUDE + source, target, "k0", pad_hazards=True)
    return [wb.Kernel(built.code, f"k{n}", built.assembly) for n in range(len(bodies))]


def run(kernel, groups=2, lanes=64, **options):
    arrays = {name: np.zeros(1 << 17, np.uint32) for name in ("out", "work", "flag")}
    return kernel.launch(groups, lanes, arrays, backend="emulator", **options), arrays["out"]


def launch(body, target="gfx950", **options):
    return run(build([body], target)[0], **options)


def causes(done):
    assert set(done.findings["kind"]) <= {"global_race"}
    return {pattern.partition(" ")[2] for pattern in done.findings["pattern"]}


# Each way to send a flag and to receive one, and whether it releases or acquires.
SENDS = {
    "STORE(flag, 1, RELAXED, S);": False,
    "STORE(flag, 1, RELEASE, S);": True,
    "STORE(flag, 1, SEQ_CST, S);": True,
    "ADD(flag, 1, RELAXED, S);": False,
    "ADD(flag, 1, ACQ_REL, S);": True,
    "FENCE(RELEASE, S); STORE(flag, 1, RELAXED, S);": True,
}
RECEIVES = {
    "while (!LOAD(flag, RELAXED, S)) {}": False,
    "while (!LOAD(flag, ACQUIRE, S)) {}": True,
    "while (!LOAD(flag, SEQ_CST, S)) {}": True,
    "while (!LOAD(flag, RELAXED, S)) {} FENCE(ACQUIRE, S);": True,
}
PAIRS = list(itertools.product(SENDS, RECEIVES))


def handoff(sender, send, receive, scope):
    body = f"""unsigned L = T % 32;
    if ({sender}) {{ work[L] = L + 1; asm volatile("" ::: "memory"); if (L == 0) {{ {send} }} }}
    else {{ {receive} asm volatile("" ::: "memory"); out[L] = work[L]; }}"""
    return body.replace(", S)", f", {scope})")


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("scope", ["DEVICE", "SYSTEM"])
def test_a_handoff_between_workgroups_needs_a_release_and_an_acquire(target, scope):
    senders = [f"W == {n % 2}" for n in range(len(PAIRS))]
    bodies = [handoff(sender, *pair, scope) for sender, pair in zip(senders, PAIRS, strict=True)]
    for (send, receive), kernel in zip(PAIRS, build(bodies, target), strict=True):
        done, out = run(kernel, lanes=32)
        missing = "release" if not SENDS[send] else None if RECEIVES[receive] else "acquire"
        assert causes(done) == ({f"with no {missing}"} if missing else set()), (send, receive)
        assert out[31] == 32


@pytest.mark.parametrize("target", TARGETS)
def test_the_workgroups_scope_serves_its_waves_and_no_others(target):
    pairs = [(send, receive) for send, receive in PAIRS if SENDS[send] and RECEIVES[receive]]
    within = [handoff("T >= warpSize", *pair, "GROUP") for pair in pairs]
    across = [handoff("W == 0", *pair, "GROUP") for pair in pairs]
    kernels = build(within + across, target)
    for kernel, schedule in zip(kernels[: len(pairs)], itertools.cycle(["early", "late", 1])):
        lanes = 2 * kernel.info.wave_size
        assert not causes(run(kernel, 1, lanes, schedule=schedule)[0])
    for kernel in kernels[len(pairs) :]:
        assert "with too narrow a scope" in causes(run(kernel, lanes=32)[0])


LAST_ONE_SUMS = """__shared__ unsigned ticket; work[W * 128 + T] = W + 1; {before}
    if (T == 0) ticket = ADD(flag, 1, ACQ_REL, DEVICE); __syncthreads();
    if (ticket == gridDim.x - 1) for (int w = 0; w < gridDim.x; ++w) out[T] += work[w * 128 + T];"""
LOCKED = """if (T == 0) while (SWAP(flag, 1, {0}, DEVICE)) {{}} __syncthreads();
    out[T] += 1; __syncthreads(); if (T == 0) STORE(flag, 0, {1}, DEVICE);"""
CASES = {
    LAST_ONE_SUMS.format(before="__syncthreads();"): None,
    LAST_ONE_SUMS.format(before=""): "between workgroups",
    LOCKED.format("ACQUIRE", "RELEASE"): None,
    LOCKED.format("RELAXED", "RELEASE"): "with no acquire",
    "out[W * 128 + T] = W + 1;": None,
    "out[W * 127 + T] = W + 1;": "between workgroups",
    "out[T] = T + 1;": None,  # equal values
    "((unsigned char*)out)[T * 8 + W] = 1;": None,
    "ADD(out + T, 1, RELAXED, DEVICE);": None,
    "out[T] += 1;": "between workgroups",
    "if (W == 3) work[T] = 1; else out[W * 128 + T] = work[T];": "between workgroups",
    "if (W == 0) work[T] = 7; ADD(work + T, 1, RELAXED, DEVICE);": "between workgroups",
    "volatile unsigned* f = flag; if (W == 1) *f = 1; else while (!*f) {}": None,
    "work[W * 128 + T] = 1; __syncthreads(); out[W * 128 + T] = work[W * 128 + (T ^ 64)];": None,
    "work[W * 128 + T] = 1; out[W * 128 + T] = work[W * 128 + (T ^ 64)];": "between waves",
    # As Triton does with a small tile: every wave loads it, and one stores.
    """unsigned x = out[W * 32 + T % 32]; asm volatile("" : "+v"(x) :: "memory");
       x += out[W * 32 + T % 32]; asm volatile("" : "+v"(x));
       if (T < 32) out[W * 32 + T] = x + 1;""": None,
    """work[W * 128 + T] += 1; asm volatile("" ::: "memory");
       out[W * 128 + T] = work[W * 128 + (T ^ 64)];""": "between waves",
    # Coherent stores and loads need no write-back and no invalidation.
    """if (W == 0 && T < 32) { STORE(work + T, 1, RELAXED, DEVICE); FENCE(RELEASE, DEVICE);
         STORE(flag, 1, RELAXED, DEVICE); }
       if (W == 1 && T < 32) { while (!LOAD(flag, RELAXED, DEVICE)) {}
         out[T] = LOAD(work + T, RELAXED, DEVICE); }""": None,
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("threads", ["1", "3"])
def test_common_patterns(target, threads, monkeypatch):
    monkeypatch.setenv("WORKBENCH_THREADS", threads)
    for (body, cause), kernel in zip(CASES.items(), build(list(CASES), target), strict=True):
        assert causes(run(kernel, 4, 128)[0]) == ({cause} if cause else set()), body


def test_gfx1250_must_wait_for_a_store_before_its_barrier():
    body = "work[T] = 1; __syncthreads(); out[T] = work[T ^ 32];"
    assembly = build([body], "gfx1250")[0].assembly.replace("s_wait_storecnt 0x0", "s_nop 0")
    (advice,) = run(wb.compile(assembly), 1)[0].findings["advice"]
    assert "`s_wait_storecnt 0`" in advice


def test_a_finding_names_the_element_the_workgroups_and_the_fence():
    send, receive = "STORE(flag, 1, RELAXED, S);", "while (!LOAD(flag, ACQUIRE, S)) {}"
    (row,) = launch(handoff("W == 1", send, receive, "DEVICE"))[0].findings.itertuples()
    assert (row.pattern, row.start, row.end) == ("write/read with no release", 0, 128)
    for words in ("work[0]", "workgroup (1, 0, 0)", "`buffer_wbl2 sc1`, then `s_waitcnt vmcnt(0)`"):
        assert words in row.advice


def test_aliased_arguments_race_too():
    kernel, shared = build(["(W ? out : work)[T] = W + 1;"])[0], np.zeros(64, np.uint32)
    assert causes(kernel.launch(2, 64, [shared, shared, None], backend="emulator"))


@pytest.mark.parametrize("seed", range(20))
def test_stores_race_exactly_where_their_bytes_overlap(seed):
    chance = random.Random(seed)
    body = "if (T < flag[4 + W]) ((unsigned char*)out)[flag[W] + T * flag[8 + W]] = W + 1;"
    starts, counts, steps = ([chance.randrange(1, n) for _ in range(4)] for n in (400, 64, 4))
    starts = [4000 + start for start in starts]  # Some cross a page.
    sets = [set(range(a, a + n * s, s)) for a, n, s in zip(starts, counts, steps, strict=True)]
    overlap = set().union(*(a & b for a, b in itertools.combinations(sets, 2)))
    arrays = [np.zeros(8192, np.uint8), None, np.array(starts + counts + steps, np.uint32)]
    findings = build([body])[0].launch(4, 64, arrays, backend="emulator").findings
    assert findings["bytes"].sum() == len(overlap)


BARRIER = """work[W * 64 + T] = W + 1; __threadfence();
    if (T == 0) ADD(flag, 1, RELEASE, DEVICE);
    while (LOAD(flag, ACQUIRE, DEVICE) < gridDim.x) {}
    __shared__ unsigned big[16000]; big[T] = work[(W ^ 1) * 64 + T]; __syncthreads();
    out[W * 64 + T] = big[T ^ flag[1]];"""
CHAIN = """if (W) while (!LOAD(flag + W - 1, ACQUIRE, DEVICE)) {}
    out[W * 64 + T] = 1 + (W ? out[(W - 1) * 64 + T] : 0); STORE(flag + W, 1, RELEASE, DEVICE);"""


@pytest.mark.parametrize(
    ("threads", "schedule", "check"), [("1", "early", True), ("2", "late", False), ("5", 3, True)]
)
def test_resident_workgroups_wait_for_each_other(threads, schedule, check, monkeypatch):
    monkeypatch.setenv("WORKBENCH_THREADS", threads)
    done, out = launch(BARRIER, groups=512, schedule=schedule, check=check)
    assert np.array_equal(out[: 512 * 64], np.repeat((np.arange(512) ^ 1) + 1, 64))
    assert not check or done.findings.empty
    # A replay is given what the other workgroups had stored.
    assert done.lds(workgroup=6)["value"][0] == 8
    assert done.cycles > 0


def test_a_barrier_of_more_workgroups_than_the_device_holds_is_a_hang(monkeypatch):
    monkeypatch.setenv("WORKBENCH_PATIENCE", "0")
    with pytest.raises(wb.KernelFault, match=r"hang the GPU.*holds 512 .* other 2 cannot start"):
        launch(BARRIER, groups=514)
    with pytest.raises(wb.KernelFault, match=r"every workgroup .* waits.*global_load"):
        launch("if (W) while (!LOAD(flag, ACQUIRE, DEVICE)) {}", groups=3)
    with pytest.raises(wb.Unsupported, match="left out"):
        launch(BARRIER, groups=16, sample=4)


def test_a_wait_that_gives_up_is_no_hang():
    _, out = launch("int n = 0; while (!LOAD(flag, RELAXED, DEVICE) && ++n < 500) {} out[W] = n;")
    assert list(out[:2]) == [500, 500]


def test_the_model_times_a_chain_by_its_length():
    kernel = build([CHAIN])[0]
    (short, _), (long, out) = run(kernel, 16), run(kernel, 64)
    assert out[63 * 64] == 64 and long.findings.empty
    assert 3 < long.cycles / short.cycles < 5
    assert long.profile().summary()["waiting_cycles"] > 0.9 * long.cycles


def test_a_queue_of_work_replays_as_it_ran():
    body = """__shared__ unsigned job;
        for (;;) { if (T == 0) job = ADD(flag, 1, RELAXED, DEVICE); __syncthreads();
          unsigned mine = job; __syncthreads(); if (mine >= 50) break; out[mine * 64 + T] = W; }"""
    done, out = launch(body, groups=4)
    jobs = np.bincount(out[: 50 * 64 : 64], minlength=4)
    assert [len(done.barriers(group)) for group in range(4)] == list(2 * jobs + 2)
