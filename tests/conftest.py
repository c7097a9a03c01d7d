"""The --long, --shard and --sanitize flags, and the line that ends a run."""

import pytest

from hfisim import UsageError, options
from hfisim.check import scenarios


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="also run the long tests")
    parser.addoption("--shard", default="1/1", metavar="I/N", help="every N-th test")
    parser.addoption(
        "--sanitize",
        choices=options.SANITIZERS,
        help="build the C tests, and the scenarios' QEMU, with these checks",
    )


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    # The longest file first, or one worker would end the run alone.
    items.sort(key=lambda item: item.path.name != "test_scenarios.py")
    try:
        items[:] = scenarios.shard(items, config.getoption("--shard"))
    except UsageError as error:
        raise pytest.UsageError(str(error)) from error
    if not config.getoption("--long"):
        for item in items:
            if item.get_closest_marker("long"):
                item.add_marker(pytest.mark.skip(reason="runs with --long"))


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and not hasattr(config, "workerinput"):
        passed, failed, errors = (
            len(reporter.stats.get(name, [])) for name in ("passed", "failed", "error")
        )
        print(f"{passed} passed, {failed + errors} failed")
