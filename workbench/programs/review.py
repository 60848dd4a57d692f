"""What a program's launches came to, with one report for each cause."""

import linecache
import os
import re
from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from workbench.programs.capture_file import CaptureFile


class Status(StrEnum):
    RAN = "ran"
    SAMPLED = "sampled"
    FAULT = "fault"
    UNSUPPORTED = "unsupported"
    OVER_CAP = "over cap"
    UNFINISHED = "unfinished"


@dataclass
class Report:
    """One cause, the first launch that showed it, and how many did."""

    title: str
    details: list[str]
    launch: int
    launches: int = 0

    def __str__(self) -> str:
        more = f" and {self.launches - 1:,} more" if self.launches > 1 else ""
        text = "\n  ".join([f"{self.title}, launch {self.launch}{more}", *self.details])
        return re.sub(rf"(?<=\s){re.escape(os.getcwd())}/(?=\S+:\d)", "", text)


@dataclass
class Review:
    """`failures` are findings and faults. `doubts` are launches that did not run whole."""

    statuses: Counter[str] = field(default_factory=Counter)
    checked: int = 0
    findings: int = 0
    failures: list[Report] = field(default_factory=list)
    doubts: list[Report] = field(default_factory=list)

    @property
    def summary(self) -> str:
        launches = self.statuses.total()
        if not launches:
            return "no kernel was launched"
        parts = [_counted(launches, "launch", "launches")]
        parts += [f"{n:,} {status}" for status, n in self.statuses.items() if status != Status.RAN]
        if self.checked < launches:
            parts.append(f"{launches - self.checked:,} not checked")
        if self.checked:
            parts.append(_counted(self.findings, "finding", "findings"))
        return ", ".join(parts)


def review(file: CaptureFile, since: int = 0, owner: str | None = None) -> Review:
    """Of the launches from number `since` on. Findings count once for a pair of source lines."""
    result = Review()
    reports: dict[tuple[Any, ...], Report] = {}
    causes_of: dict[str | None, dict[tuple[Any, ...], dict[str, Any]]] = {}
    for entry in file.entries(since, owner):
        kernel, status = entry.row["kernel"], entry.row["status"]
        result.statuses[status] += 1
        result.checked += entry.findings is not None
        if entry.findings not in causes_of:
            causes_of[entry.findings] = {_cause(one): one for one in file.findings(entry)[::-1]}
        for cause, finding in reversed(causes_of[entry.findings].items()):
            if (kernel, *cause) not in reports:
                title = f"{finding['kind']} ({finding['pattern']}) in {kernel}"
                reports[kernel, *cause] = Report(title, _details(finding), entry.number)
                result.failures.append(reports[kernel, *cause])
                result.findings += 1
            reports[kernel, *cause].launches += 1
        if status != Status.RAN:
            if (kernel, status) not in reports:
                details = [entry.row["message"]]
                reports[kernel, status] = Report(f"{status}: {kernel}", details, entry.number)
                kind = result.failures if status == Status.FAULT else result.doubts
                kind.append(reports[kernel, status])
            reports[kernel, status].launches += 1
    return result


def _cause(finding: dict[str, Any]) -> tuple[Any, ...]:
    return finding["kind"], _place(finding, "first"), _place(finding, "second")


def _place(finding: dict[str, Any], party: str) -> str:
    file, line = finding[f"{party}_file"], finding[f"{party}_line"]
    return f"{file}:{line}" if file else f"pc {finding[f'{party}_pc']:#x}"


def _details(finding: dict[str, Any]) -> list[str]:
    def cited(party: str) -> str:
        file, line = finding[f"{party}_file"], finding[f"{party}_line"]
        source = linecache.getline(file, line).strip() if file else ""
        return f"{_place(finding, party)}: {source or finding[f'{party}_text']}"

    return [*dict.fromkeys([cited("first"), cited("second")]), finding["advice"]]


def _counted(count: int, one: str, several: str) -> str:
    return f"{count:,} {one if count == 1 else several}" if count else f"no {one}"
