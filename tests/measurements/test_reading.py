import contextlib
import random
import sqlite3
import warnings

import pytest

import workbench as wb
from workbench.fmha.problem.result_line import describe

COUNTERS = """\
"Dispatch_Id","Grid_Size","Kernel_Name","Workgroup_Size","Counter_Name","Counter_Value",\
"Start_Timestamp","End_Timestamp"
1,512,"void k<1, 2>(float*, int)",64,"SQ_INSTS_LDS",1.20000000e+03,9331386055631101,9331386055634101
1,512,"void k<1, 2>(float*, int)",64,"SQ_INSTS_LDS",34.500000,9331386055631101,9331386055634101
2,64,"copy",64,"SQ_INSTS_LDS",7654321,9331386055640000,9331386055640501
"""
EXPECTED = [
    ["void k<1, 2>(float*, int)", 512, "SQ_INSTS_LDS", 1234.5],
    ["copy", 64, "SQ_INSTS_LDS", 7654321],
    ["void k<1, 2>(float*, int)", 512, "seconds", 3000e-9],
    ["copy", 64, "seconds", 501e-9],
]
SEMICOLONS = COUNTERS.replace(", ", "\0").replace(",", ";").replace("\0", ", ")
LINE = (
    "[bf16|batch|bhsd] b:1, h:32/2, s:1024/1024, d:256/256, scale_s:0.0625, bias:n, p_drop:0, "
    "lse:0, squant:0, mask:t(-1:0), v:r, fmha_fwd_d256, "
    "0.058 ms, 298.42 TFlops, 618.67 GB/s, valid:y"
)


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        path = tmp_path / "résultats du GPU.CSV"
        path.write_bytes(text.encode(encoding))
        table = wb.read_rocprof(path)
        return table[["kernel", "grid_lanes", "quantity", "value"]].to_numpy().tolist()

    return read


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (COUNTERS, "utf-8"),
        (COUNTERS.replace("\n", "\r\n\r\n"), "utf-8-sig"),
        (SEMICOLONS.replace(";", "\t"), "utf-16"),
        (SEMICOLONS.replace(".", ",").replace("7654321", "7.654.321"), "cp1252"),
        (COUNTERS.replace("7654321", '"7,654,321"'), "utf-8"),
        (f"Profil d'été,,\n\n{COUNTERS},,,\nexported on Monday\n", "cp1252"),
        (COUNTERS.replace("Counter_Name", " counter name").replace("_Size", "_SIZE"), "utf-8"),
        (COUNTERS.replace(" ", "\xa0"), "utf-8"),
    ],
    ids=range(8),
)
def test_a_profile_however_it_was_saved(read, text, encoding):
    assert read(text, encoding) == EXPECTED


def test_a_kernel_trace(read):
    header = "Kind,Kernel_Name,Start_Timestamp,End_Timestamp,Grid_Size_X,Grid_Size_Y,Grid_Size_Z"
    rows = "KERNEL_DISPATCH,k,100,350,256,3,2\nKERNEL_DISPATCH,k,400,500,256,3,2"
    assert read(f"{header}\n{rows}") == [
        ["k", 1536, "seconds", 250e-9],
        ["k", 1536, "seconds", 100e-9],
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2", "no row names Kernel_Name"),
        (COUNTERS.splitlines()[0], "holds no dispatch"),
        (COUNTERS.replace("7654321", "n/a"), "line 4: Counter_Value 'n/a' is not a number"),
        (COUNTERS + "Total,1088,,192,,7655555.5,1,2", "line 5: Kernel_Name '' is empty"),
        (SEMICOLONS.replace("7654321", "7.654"), "thousands or a fraction"),
        (COUNTERS[:-20], "line 4 has 7 fields, not 8"),
        (COUNTERS[:-3], "before the start"),
    ],
    ids=range(7),
)
def test_a_profile_that_cannot_be_trusted(read, text, cause):
    with pytest.raises(wb.WorkbenchError, match=cause):
        read(text)


def test_rounded_timestamps_give_no_time(read):
    with pytest.warns(UserWarning, match="rounded the timestamps"):
        assert read(COUNTERS.replace("9331386055640000", "9.33139E+15")) == EXPECTED[:2]


def test_rounded_counters_are_pointed_out(read):
    with pytest.warns(UserWarning, match="rounded some counters"):
        assert read(COUNTERS.replace("7654321", "7.65E+06"))[1][-1] == 7_650_000


@pytest.mark.parametrize("headings", [COUNTERS.partition("\n")[0] + "\n", ""])
def test_a_profile_pasted_twice_counts_once(read, headings):
    with pytest.warns(UserWarning, match="repeat earlier rows"):
        assert read(COUNTERS + headings + COUNTERS.partition("\n")[2]) == EXPECTED


def test_equal_instances_add_up_but_two_runs_do_not(read):
    headings, _, _, row = COUNTERS.splitlines(keepends=True)
    assert read(headings + row * 4)[0][-1] == 4 * 7654321
    with pytest.warns(UserWarning, match="equal the row above"):
        assert read(headings + row * 2)[0][-1] == 2 * 7654321
    with pytest.warns(UserWarning, match="repeat earlier rows"):
        assert read((headings + row) * 2)[0][-1] == 7654321
    later = row.replace("93313", "93314")
    assert [found[-1] for found in read(headings + row + later)] == [7654321] * 2 + [501e-9] * 2


@pytest.mark.parametrize(
    "headings",
    [
        "Dispatch_ID,GPU_ID,Grid_Size,Arch_VGPR,Kernel_Name,{},Start_Timestamp,End_Timestamp",
        "Index,gpu-id,grd,arch_vgpr,KernelName,{},BeginNs,EndNs",
    ],
)
def test_counters_in_columns(read, headings):
    text = headings.format("SQ_WAVES,TCC_HIT[1],Owner") + "\n0,2,256,8,k,4,96.5,us,1000,3000\n"
    with pytest.warns(UserWarning, match="'Owner' is ignored"):
        assert read(text) == [
            ["k", 256, "SQ_WAVES", 4],
            ["k", 256, "TCC_HIT[1]", 96.5],
            ["k", 256, "seconds", 2e-6],
        ]


def test_a_database(tmp_path):
    """The columns are those of the views in rocprofiler-sdk's data_views.sql."""
    with contextlib.closing(sqlite3.connect(path := tmp_path / "a #1?.db")) as database:
        database.executescript("""
            CREATE TABLE kernels (pid, dispatch_id, name, start, end, grid_x, grid_y, grid_z,
                workgroup_x, workgroup_y, workgroup_z);
            INSERT INTO kernels VALUES (7, 1, 'k', 100, 350, 256, 3, 2, 64, 2, 1),
                (7, 2, 'copy', 400, 500, 64, 1, 1, 64, 1, 1);
            CREATE TABLE counters_collection (pid, dispatch_id, kernel_name, grid_size,
                workgroup_size, counter_name, value, start, end);
            INSERT INTO counters_collection
                VALUES (7, 1, 'k', 1536, 128, 'SQ_WAVES', 24.0, 100, 350);
        """)
    assert wb.read_rocprof(path).iloc[:, 1:-1].to_numpy().tolist() == [
        ["7", "1", "k", 1536, 128, "SQ_WAVES", 24],
        ["7", "1", "k", 1536, 128, "seconds", 250e-9],
        ["7", "2", "copy", 64, 64, "seconds", 100e-9],
    ]
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(wb.WorkbenchError, match="damaged"):
        wb.read_rocprof(path)


def test_a_log_cut_anywhere_in_its_last_line_keeps_the_others():
    whole = wb.read_ck_results(LINE).iloc[0]
    for end in range(len("[bf16|"), len(LINE)):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            table = wb.read_ck_results(f"{LINE}\n{LINE[:end]}")
        assert set(table["flags"]) == {whole["flags"]} and set(table["ms"]) == {whole["ms"]}
        assert caught or LINE[:end].endswith("GB/s"), LINE[:end]


def test_a_result_never_takes_the_time_of_a_later_line():
    crashed = LINE.partition(", fmha")[0]
    with pytest.warns(UserWarning, match="lack a start.*lines 2"):
        table = wb.read_ck_results(f"{crashed}\n{LINE[5:]}\n{LINE}")
    assert table["ms"].isna().tolist() == [True, False]


def test_every_field_of_a_result_is_read_or_named():
    line = LINE.replace("v:r", "v:r, rotary_dim:32(half), novelty:1\n, num_splits:4")
    with pytest.warns(UserWarning, match="not read: novelty"):
        (flags,) = wb.read_ck_results(line)["flags"]
    assert flags.endswith("-rotary_dim=32 -rotary_interleaved=0 -num_splits=4")


def test_a_result_line_with_the_digits_that_its_rate_gives():
    (row,) = wb.read_ck_results(LINE).itertuples()
    assert row.flags == "-prec=bf16 -b=1 -h=32 -h_k=2 -s=1024 -d=256 -mask=t"
    assert (row.kernel, row.valid, row.origin) == ("fmha_fwd_d256", "y", "measured")
    assert row.ms == pytest.approx(0.057626, abs=1e-6)


def test_a_log_with_noise_broken_lines_and_lines_with_no_measurement(tmp_path):
    broken = LINE.replace("v:r,", "v:r011000\n,").replace("0.058", "3.955")
    unsupported = LINE.partition(", fmha")[0] + ", not supported yet"
    modelled = LINE.replace("GB/s", "GB/s (modelled for MI355X)")
    log = f"$ ./run\n12:00 \x1b[32m{LINE}\x1b[0m\n\n{broken}\n{unsupported}\n{modelled}\ndone"
    (tmp_path / "log").write_bytes(log.replace("\n", "\r\n").encode("utf-16"))
    table = wb.read_ck_results(tmp_path / "log")
    assert table.line.tolist() == [2, 4, 6, 7]
    assert table.origin.fillna("").tolist() == ["measured", "measured", "", "modelled"]
    assert table.ms[1] == 3.955


@pytest.mark.parametrize(
    "flags",
    [
        "-prec=bf16 -b=3 -h=6 -h_k=2 -s=99 -s_k=200 -d=192 -d_v=128 -mask=b:7,0 -lse=1",
        "-iperm=0 -vlayout=c -bias=e:2 -scale_s=0.3 -p_drop=0.2 -mask=g:5,9",
        "-prec=fp8bf16 -qscale=pt -operm=0 -bias=a:1 -num_splits=4 -page_block_size=128",
        "-mode=1 -b=1 -s=77 -bias=a -mask=b",
    ],
)
def test_a_line_gives_its_problem_back(flags):
    problem = wb.Problem.from_flags(flags)
    assert wb.Problem.from_flags(wb.read_ck_results(describe(problem))["flags"][0]) == problem


def test_lengths_in_group_mode():
    group = LINE.replace("batch", "group").replace("b:1", "b:2")
    assert "first sequence" in wb.read_ck_results(group).note[0]
    lists = "v:r, q_logical:[1024,5], q_padded:[1024,64], k_logical:[1024,9], k_padded:[1088,64]"
    (row,) = wb.read_ck_results(group.replace("v:r", lists)).itertuples()
    assert (wb.Problem.from_flags(row.flags).k_lengths, row.note) == ((1024, 9), "")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("nothing\nhere", "no result line"),
        (LINE[:40], "line 1: the result lacks"),
        (LINE.replace("0.058", "0,058"), "cannot read its time"),
        (LINE.replace("32/2", "32/5"), "must divide"),
        (LINE.replace("lse:0", "dbias:0"), "backward pass"),
        (LINE.replace("p_drop:0", "p_drop:0,2"), "no comma inside a number"),
    ],
    ids=range(6),
)
def test_a_result_line_that_cannot_be_trusted(text, cause):
    with pytest.raises(wb.WorkbenchError, match=cause):
        wb.read_ck_results(text)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.wide(share=0.05)
@pytest.mark.parametrize("seed", range(20))
def test_mangled_text_is_read_or_refused(read, seed):
    generator, accepted = random.Random(seed), 0
    pieces = [*',;"\n\0 .-e9:/([', "", "1e999", "9" * 400, "²", "nan"]
    for original, reader in [(COUNTERS, read), (LINE + "\n", wb.read_ck_results)] * 100:
        text = list(original)
        for _ in range(generator.randint(1, 3)):
            text[generator.randrange(len(text) - 1)] = generator.choice(pieces)
        with contextlib.suppress(wb.WorkbenchError):
            accepted += len(reader("".join(text))) > 0
    assert 0 < accepted < 200
