"""`pytest --emulate=gfx950`. pytest loads this in every run, so it imports nothing until asked."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("emulate", "running GPU tests on the workbench's emulator").addoption
    add("--emulate", metavar="TARGET", help="run Triton and torch on an emulated GPU, as gfx950")
    add(
        "--emulate-kernel",
        action="append",
        default=[],
        metavar="NAME",
        help="check only kernels of this name or pattern; may be repeated",
    )
    add(
        "--emulate-schedule",
        default="early",
        metavar="WHEN",
        help="when loads land: early, late, or a seed",
    )
    add(
        "--emulate-cap",
        metavar="N",
        help="skip a test at a launch of more than N wave-instructions",
    )
    add(
        "--emulate-sample",
        metavar="N",
        help="run N workgroups of each launch; a test that this cuts short can fail, but not pass",
    )
    add("--emulate-capture", metavar="FOLDER", help="keep every launch, for wb.open_capture")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest.py may ask torch for a GPU as it loads."""
    _start(early_config, early_config.known_args_namespace)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    """For when a conftest.py is what loaded this plugin."""
    _start(config, config.option)


def _start(config: pytest.Config, options: object) -> None:
    given = [name for name, value in vars(options).items() if name.startswith("emulate_") and value]
    if vars(options)["emulate"] is None:
        if given := [name for name in given if name != "emulate_schedule"]:
            raise pytest.UsageError(f"--{given[0].replace('_', '-')} needs --emulate=TARGET")
    elif not config.pluginmanager.has_plugin("emulated-tests"):
        from workbench.cli.emulated_tests import start

        config.pluginmanager.register(start(config, options), "emulated-tests")
