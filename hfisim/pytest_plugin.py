"""pytest's side: a cluster for each test, on the devices of its command line."""

import contextlib
import itertools
import re
import shlex
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from .errors import ClusterError, UsageError

# Every run of pytest loads this file, so the rest is imported when it is needed.
if TYPE_CHECKING:
    from .cluster import Cluster

MARK = "cluster"
LOG_LINES = 30
CLUSTER = pytest.StashKey["Cluster"]()
HAS_FAILED = pytest.StashKey[bool]()


def pytest_addoption(parser: pytest.Parser) -> None:
    option = parser.getgroup("hfi-sim").addoption
    option(
        "--rdma-device",
        action="append",
        default=[],
        metavar="NAME[,NAME...]",
        help="run each test that has a cluster on these devices, or on 'all' models",
    )
    option(
        "--rdma-options",
        action="append",
        default=[],
        metavar="OPTIONS",
        help="of 'hfi-sim run', for every cluster: --rdma-options='--module my.ko'",
    )
    option(
        "--rdma-output",
        type=Path,
        metavar="DIR",
        help="keep each test's logs in a folder there",
    )


def _device_names(names: list[str], what: str) -> list[str]:
    from . import adapters, options

    chosen = []
    for name in ",".join(names).split(",") if names else []:
        choice = options.choice(what, name, [*adapters.DEVICES, "all"])
        chosen += adapters.MODELS if choice == "all" else [choice]
    return list(dict.fromkeys(chosen))


def _users_words(config: pytest.Config) -> list[str]:
    return [word for text in config.option.rdma_options for word in shlex.split(text)]


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        f"{MARK}(devices=[...], **options): the devices that a test applies to, and "
        "keywords for its hfisim.Cluster",
    )
    if not config.option.rdma_device and not config.option.rdma_options:
        return
    from . import options
    from .cluster.cluster import NOT_FOR_PYTHON

    try:
        _device_names(config.option.rdma_device, "--rdma-device")
        unfit = dict.fromkeys((*NOT_FOR_PYTHON, "device", "output"), True)
        for flag in options.flags_set(options.parse_flags(_users_words(config))):
            if flag in options.as_words(unfit):
                raise UsageError(f"--rdma-options cannot hold {flag}")
    except (UsageError, ValueError) as error:
        raise pytest.UsageError(str(error)) from error


def _keywords(node: pytest.Item) -> dict[str, Any]:
    """The test's own marks win over those of its class and its module."""
    keywords: dict[str, Any] = {}
    for mark in reversed(list(node.iter_markers(MARK))):
        if mark.args or "device" in mark.kwargs:
            raise UsageError(f"the {MARK} mark takes devices=[...], and other keywords")
        keywords |= mark.kwargs
    return keywords


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "rdma_device" not in metafunc.fixturenames:
        return
    from . import adapters

    listed = _keywords(metafunc.definition).get("devices", [])
    suitable = _device_names([listed] if isinstance(listed, str) else listed, "devices")
    asked = _device_names(metafunc.config.option.rdma_device, "--rdma-device")
    cases = []
    for name in asked or suitable or [adapters.DEFAULT.name]:
        unsuitable = bool(suitable) and name not in suitable
        mark = pytest.mark.skipif(unsuitable, reason=f"only for {', '.join(suitable)}")
        cases.append(pytest.param(name, marks=mark))
    metafunc.parametrize("rdma_device", cases)


def _output(item: pytest.Item) -> list[str]:
    if not (top := item.config.option.rdma_output):
        return []
    from .images import cache

    plain = re.sub(r"[^\w.-]+", "_", item.nodeid)[-120:]
    return [f"--output={top / f'{plain}-{cache.key(item.nodeid)[:6]}'}"]


@pytest.fixture
def cluster(request: pytest.FixtureRequest, rdma_device: str) -> Iterator["Cluster"]:
    """A fresh hfisim.Cluster. What its kernels and adapters report fails the test."""
    from . import options
    from .cluster.cluster import Cluster, words_of

    item = request.node
    keywords = _keywords(item)
    keywords.pop("devices", None)
    words = itertools.chain(
        [f"--device={rdma_device}"],
        words_of(keywords),
        _users_words(request.config),
        _output(item),
    )
    item.stash[HAS_FAILED] = False
    item.stash[CLUSTER] = running = Cluster(options.parse(list(words))).start()
    yield running
    if not item.stash[HAS_FAILED]:
        running.stop()
        return
    running.record_failure(f"{item.nodeid} failed")
    # pytest has reported that, and this would mostly say the same again.
    with contextlib.suppress(ClusterError):
        running.stop()


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """After the test's body, so that a report is its failure and not its teardown's."""
    running = item.stash.get(CLUSTER, None)
    if running and not running.outcome:
        running.check()


def _logs(running: "Cluster") -> Iterator[tuple[str, str]]:
    from . import steps

    with contextlib.suppress(ClusterError):
        yield "the nodes' state", running.diagnose()
    for node, kind in itertools.product(running.nodes, ("kernel", "qemu")):
        path = running.output / f"{node.name}.{kind}.log"
        if lines := steps.last_lines(path, LOG_LINES):
            yield f"the end of {path.name}", "\n".join(lines)
    yield "all logs", str(running.output)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if report.failed and (running := item.stash.get(CLUSTER, None)):
        item.stash[HAS_FAILED] = True
        with contextlib.suppress(OSError):
            for title, text in _logs(running):
                report.sections.append((f"hfi-sim: {title}", text))
        report.user_properties.append(("hfi-sim-logs", str(running.output)))
