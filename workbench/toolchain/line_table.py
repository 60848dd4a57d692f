"""Maps an address to its source line through DWARF's inline chains."""

import bisect
import io
import posixpath
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from elftools.elf.elffile import ELFFile

# Libraries whose lines say little: a line in one of them is reported at its caller.
WRAPPER = re.compile(
    r"^kernels/((arch|tile|attention|compat)/|[^/]+\.hpp$)|/triton/language/|/lib/clang/|/ziglang/lib/"
    r"|^/usr/include/|/include/(hip|c\+\+)/|/ck_tile/(core|ops/(gemm|reduce)/(block|warp))/"
)


class SourceLine(NamedTuple):
    file: str
    line: int


class LineTable(NamedTuple):
    """`lines[i]` holds from `starts[i]` up to the next start."""

    starts: list[int]
    lines: list[SourceLine | None]
    embedded_sources: dict[str, str]

    def find(self, pc: int) -> SourceLine | None:
        index = bisect.bisect_right(self.starts, pc) - 1
        return self.lines[index] if index >= 0 else None


def read_line_table(data: bytes) -> LineTable:
    elf: Any = ELFFile(io.BytesIO(data))
    if elf.get_section_by_name(".debug_info") is None:
        return LineTable([], [], {})
    dwarf = elf.get_dwarf_info(relocate_dwarf_sections=False)
    rows: dict[int, SourceLine | None] = {}
    calls: list[tuple[int, int, SourceLine]] = []
    sources: dict[str, str] = {}
    for unit in dwarf.iter_CUs():
        program = dwarf.line_program_for_CU(unit)
        if program is None:
            continue
        files = _file_names(unit, program.header)
        sources |= _embedded_sources(files, program.header)
        for state in (entry.state for entry in program.get_entries() if entry.state):
            if state.end_sequence:
                rows.setdefault(state.address, None)
            else:
                rows[state.address] = SourceLine(files[state.file], state.line)
        calls += _inlined_calls(dwarf, unit, files)
    return LineTable(*_attribute(rows, calls), sources)


def _attribute(
    rows: dict[int, SourceLine | None], calls: list[tuple[int, int, SourceLine]]
) -> tuple[list[int], list[SourceLine | None]]:
    """Gives each stretch of addresses its innermost frame that is not a wrapper's."""
    starts = sorted({*rows, *(edge for low, high, _ in calls for edge in (low, high))})
    callers: list[SourceLine | None] = [None] * len(starts)
    for low, high, site in calls:  # outer calls come first, so inner ones overwrite them
        if _is_telling(site):
            first, last = bisect.bisect_left(starts, low), bisect.bisect_left(starts, high)
            callers[first:last] = [site] * (last - first)
    lines, row = [], None
    for start, caller in zip(starts, callers, strict=True):
        row = rows.get(start, row)
        own = row if row and row.line else None
        lines.append(own if own and _is_telling(own) else caller or own)
    return starts, lines


def _is_telling(place: SourceLine) -> bool:
    return place.line > 0 and not WRAPPER.search(place.file)


def _text(value: bytes) -> str:
    return value.decode(errors="replace")


def _file_names(unit: Any, header: Any) -> list[str]:
    """Indexed as the unit does: from 0 in DWARF 5, from 1 before."""
    attribute = unit.get_top_DIE().attributes.get("DW_AT_comp_dir")
    root = _text(attribute.value) if attribute else ""
    before = [] if header.version >= 5 else [""]
    folders = before + [_text(folder) for folder in header.include_directory]
    return before + [
        posixpath.normpath(posixpath.join(root, folders[file.dir_index], _text(file.name)))
        for file in header.file_entry
    ]


def _embedded_sources(files: list[str], header: Any) -> dict[str, str]:
    return {
        name: _text(entry["DW_LNCT_LLVM_source"])
        for name, entry in zip(files, header.get("file_names") or (), strict=False)
        if entry.get("DW_LNCT_LLVM_source")
    }


def _inlined_calls(
    dwarf: Any, unit: Any, files: list[str]
) -> Iterator[tuple[int, int, SourceLine]]:
    unit_start = unit.get_top_DIE().attributes.get("DW_AT_low_pc")
    range_lists = dwarf.range_lists()
    for entry in unit.iter_DIEs():
        attributes = entry.attributes
        if entry.tag != "DW_TAG_inlined_subroutine" or "DW_AT_call_line" not in attributes:
            continue
        file = files[attributes["DW_AT_call_file"].value]
        site = SourceLine(file, attributes["DW_AT_call_line"].value)
        if not _is_telling(site):
            continue
        if "DW_AT_high_pc" in attributes:
            low, high = attributes["DW_AT_low_pc"].value, attributes["DW_AT_high_pc"]
            yield low, high.value + (0 if high.form.startswith("DW_FORM_addr") else low), site
        elif "DW_AT_ranges" in attributes:
            base = unit_start.value if unit_start else 0
            for span in range_lists.get_range_list_at_offset(
                attributes["DW_AT_ranges"].value, unit
            ):
                if hasattr(span, "base_address"):
                    base = span.base_address
                else:
                    origin = 0 if span.is_absolute else base
                    yield origin + span.begin_offset, origin + span.end_offset, site
