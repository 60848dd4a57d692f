"""Runs a pytest session on the emulator, and charges each launch to the test that made it."""

import os
from collections.abc import Generator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NoReturn
from unittest.mock import patch

import pytest

from workbench.programs.capture import Capture
from workbench.programs.emulation import Emulation, OverCap, Settings, process_emulation
from workbench.programs.review import Review, Status, review
from workbench.programs.running import program_environment
from workbench.programs.triton.session import launching_into
from workbench.support.errors import KernelFault, WorkbenchError

CONTROLLER = "pytest"  # the owner of the launches of the process that the user started
CUT_SHORT = (Status.OVER_CAP, Status.SAMPLED)


def start(config: pytest.Config, options: Any) -> "EmulatedTests":
    undo = ExitStack()
    config.add_cleanup(undo.close)
    inherited = Settings.from_environment()
    try:
        if inherited and inherited.owner == CONTROLLER and "PYTEST_XDIST_WORKER" in os.environ:
            settings, capture = replace(inherited, owner=f"worker {os.getpid()}"), None
        else:
            settings = _settings(options)
            capture = Capture.create(settings.capture)
            settings = replace(settings, capture=str(capture.file.path.parent))
        undo.enter_context(patch.dict(os.environ, program_environment(settings)))
        undo.callback(process_emulation.cache_clear)
        process_emulation.cache_clear()
        emulation = process_emulation()
    except WorkbenchError as error:
        raise pytest.UsageError(f"--emulate: {error}") from None
    assert emulation
    undo.enter_context(launching_into(emulation))
    return EmulatedTests(emulation, capture)


def _settings(options: Any) -> Settings:
    settings = Settings(
        target=options.emulate,
        kernels=options.emulate_kernel,
        schedule=_number(options.emulate_schedule),
        cap=_number(options.emulate_cap),
        sample=_number(options.emulate_sample),
        capture=options.emulate_capture,
        owner=CONTROLLER,
    )
    return settings if settings.capture else replace(settings, capture_mib=0)


def _number(text: str | None) -> Any:
    """What is no whole number, such as 2e7, is left for Settings to judge."""
    try:
        return int(number) if (number := float(text or "")).is_integer() else text
    except ValueError:
        return text


class EmulatedTests:
    """`capture` is None in an xdist worker. Holding it keeps a temporary one's folder."""

    def __init__(self, emulation: Emulation, capture: Capture | None) -> None:
        self._emulation, self._capture = emulation, capture
        self._file = emulation.capture.file
        self._judged = len(self._file)  # launches
        self._sampled: dict[str, str] = {}  # the fixtures that a sample left incomplete, and why

    def pytest_report_header(self) -> str:
        return f"emulate: {self._emulation.target.name}; any time that a test reads is modelled"

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, Any]:
        """What a module launches as it loads counts for all of its tests."""
        report = yield
        launches = self._take()
        if launches.failures and not report.failed:
            report.outcome, report.longrepr = "failed", _text(launches.failures)
        elif not launches.failures and (why := _cut_short(launches)):
            report.outcome, report.longrepr = "skipped", (str(collector.path), None, why)
            report.result = []
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, Any]:
        """A fixture may serve many tests, and only the first sees its launches."""
        before = len(self._file)
        value = yield
        self._sampled.pop(fixturedef.argname, None)
        if fixturedef.scope != "function" and (why := _cut_short(self._since(before))):
            self._sampled[fixturedef.argname] = why
        return value

    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> None:
        """Changes what the test raised, so that xfail and unittest's cases take it as their own."""
        if call.when == "setup" and call.excinfo is None:
            return  # Its launches count with those of the test itself.
        try:
            self._judge(item, call)
        except (pytest.fail.Exception, pytest.skip.Exception):
            call.excinfo = pytest.ExceptionInfo.from_current()

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._capture is not None:
            summary = review(self._file).summary
            terminalreporter.write_line(f"emulated {self._emulation.target.name}: {summary}")

    def _judge(self, item: pytest.Item, call: pytest.CallInfo[None]) -> None:
        launches, error = self._take(), call.excinfo and call.excinfo.value
        has_failed = error is not None and not isinstance(error, pytest.skip.Exception)
        if launches.failures:
            if not has_failed:
                _fail(launches.failures)
            if launches.findings or not isinstance(error, KernelFault):
                item.add_report_section(call.when, "by the emulator", _text(launches.failures))
            return
        fixtures = getattr(item, "fixturenames", ()) if call.when == "call" else ()
        reasons = (self._sampled[name] for name in fixtures if name in self._sampled)
        why = str(error) if isinstance(error, OverCap) else _cut_short(launches)
        if why := why or next(reasons, None):
            raise pytest.skip.Exception(why, _use_item_location=True)
        if launches.doubts and not has_failed:
            _fail(launches.doubts)

    def _take(self) -> Review:
        first, self._judged = self._judged, len(self._file)
        return self._since(first)

    def _since(self, first: int) -> Review:
        return review(self._file, first, self._emulation.settings.owner)


def _cut_short(launches: Review) -> str | None:
    reports = (one for one in launches.doubts if one.title.startswith(CUT_SHORT))
    return next((f"{one.title}: {one.details[0]}" for one in reports), None)


def _text(reports: list[Any]) -> str:
    return "\n".join(map(str, reports))


def _fail(reports: list[Any]) -> NoReturn:
    pytest.fail(f"{_text(reports)}\nThe test's own assertions did not fail.", pytrace=False)
