"""hfisim.Cluster and the pytest plugin, as docs/python.md has them."""

import asyncio
import json
import math
import re
import shutil
import signal
import sys

import pytest

from hfisim import (
    CHECKOUT,
    Cluster,
    CommandError,
    JobError,
    JobTimeoutError,
    SetupError,
    UsageError,
)
from launcher import processes_naming, pytest_in, python


@pytest.fixture(scope="module")
def cluster():
    with Cluster(device="irdma-gen2", nodes=2) as cluster:
        yield cluster


@pytest.fixture
def node(cluster):
    return cluster.nodes[0]


def test_results(node):
    result = node.run("cat; echo $A >&2; exit 3", input="é\n", env={"A": 7})
    assert (result.status, result.stdout, result.stderr) == (3, "é\n", "7\n")
    assert node.succeed(["echo", "$HOME;", 1]) == "$HOME; 1\n"
    assert node.ibdev in node.succeed("ibv_devinfo")
    assert node.fail("exit 4").status == 4
    with pytest.raises(CommandError, match=r"(?s)node1: .* status 5.*the reason"):
        node.succeed("echo the reason >&2; exit 5")
    for command in ("true", "mistyped-name"):
        with pytest.raises(CommandError, match="should have run, and failed"):
            node.fail(command)


def test_limits(node):
    with pytest.raises(UsageError, match="32768 bytes"):
        node.run("#" * 40000)
    with pytest.raises(JobError, match="more than 64 MiB"):
        node.run("cat /dev/zero")


@pytest.mark.parametrize("seconds", [0, -1, math.nan, math.inf])
def test_limit_that_is_no_time(cluster, node, seconds):
    started = node.start("true")
    for call in (
        lambda: node.run("true", timeout=seconds),
        lambda: node.start("true", timeout=seconds),
        lambda: started.wait(seconds),
        lambda: cluster.run("true", timeout=seconds),
        lambda: cluster.wait_until(lambda: True, seconds),
    ):
        with pytest.raises(UsageError, match="not a positive time"):
            call()
    assert started.wait().status == 0


def test_background_process(cluster, node):
    process = node.start("read -r word; echo got $word; sleep 999", stdin=True)
    process.write("this\n")
    cluster.wait_until(lambda: process.stdout == "got this\n")
    assert process.status is None
    process.terminate()
    assert process.wait().status == 128 + signal.SIGTERM


def test_more_commands_than_the_agent_has_room_for(node):
    processes = [node.start(["sleep", 999]) for _ in range(260)]
    refused = processes[-1].wait()
    assert refused.status == 126 and "too many commands" in refused.stderr
    for process in processes:
        process.kill()
    assert [process.wait().status for process in processes].count(137) == 256


def test_unpreempted_shares_a_priority_with_the_kernels_workers(node):
    listing = "ps -eo cls=,rtprio=,comm="
    during = node.succeed(f"/run/hfi-sim/libexec/unpreempted {listing}")
    assert re.search(r"FF +1 ps\n", during) and re.search("FF +1 kworker/", during)
    assert not re.search("FF +1 kworker/", node.succeed(listing))


def test_waiting(cluster, node):
    server = node.start("sleep 1; touch /tmp/late; exec nc -l -p 4321")
    node.wait_for_port(4321)
    node.succeed("test -e /tmp/late")
    # The wait has not used up its one connection.
    cluster.nodes[1].succeed("echo hello | nc node1 4321")
    assert server.wait().stdout == "hello\n"

    assert node.wait_until_succeeds("echo >>/tmp/n; wc -l </tmp/n | grep 3") == "3\n"
    with pytest.raises(JobTimeoutError, match="nothing on node1 listens on port 432"):
        node.wait_for_port(432, timeout=0.5)
    with pytest.raises(JobTimeoutError, match=r"(?s)gave up.*status 1\nnot yet"):
        node.wait_until_succeeds("echo not yet; false", timeout=2)


def test_all_nodes_together(cluster):
    assert cluster.succeed("hfi-sim-ctl barrier; uname -n") == ["node1\n", "node2\n"]
    results = cluster.run("((HFI_SIM_NODE == 1)) || exit 9; hfi-sim-ctl barrier")
    assert [each.status for each in results] == [1, 9]
    # That node's absence is forgotten.
    cluster.succeed("hfi-sim-ctl barrier")
    with pytest.raises(JobTimeoutError):
        cluster.run("sleep 999", timeout=1)

    cluster.nodes[0].ctl("kill", 2)
    with pytest.raises(SetupError, match="node2 is killed"):
        cluster.succeed("true")
    cluster.nodes[0].ctl("start", 2)


def test_barrier_forgets_a_caller_that_was_killed(cluster):
    for node in cluster.nodes:
        with pytest.raises(JobTimeoutError):
            node.run("hfi-sim-ctl barrier", timeout=1)
    cluster.succeed("hfi-sim-ctl barrier")


def test_exit_with_success_gets_the_verdict():
    """And in a thread whose own event loop runs."""

    async def main(command):
        with Cluster(device="rxe", nodes=1) as cluster:
            process = cluster.nodes[0].start(command)
            cluster.wait_until(lambda: process.status == 0)
            sys.exit(0)

    with pytest.raises(JobError, match="WARNING: unseen"):
        asyncio.run(main("echo '<4>WARNING: unseen' >/dev/kmsg"))
    with pytest.raises(SystemExit):
        asyncio.run(main("true"))


def test_link_and_copies(cluster, node, tmp_path):
    node.set_link(False)
    node.wait_until_succeeds("ibv_devinfo | grep PORT_DOWN")
    node.fail("ping -c 1 -W 0.2 node2-rdma")
    node.set_link(True)
    node.wait_until_succeeds("ping -c 1 -W 1 node2-rdma")
    assert node.counters()["link-downs"] == 1
    with pytest.raises(CommandError, match="'explode'"):
        node.add_fault("explode")
    with pytest.raises(UsageError, match="pcap=True"):
        node.capture()

    (tmp_path / "there").write_text("and back")
    node.copy_to(tmp_path / "there")
    node.copy_from("/tmp/there", tmp_path / "back")
    assert (tmp_path / "back").read_text() == "and back"


def test_report_is_raised_at_once_and_at_the_end(tmp_path):
    cluster = Cluster(device="rxe", nodes=1, output=tmp_path).start()
    try:
        with pytest.raises(JobError, match="WARNING: mine"):
            cluster.nodes[0].run("echo '<4>WARNING: mine' >/dev/kmsg")
        cluster.nodes[0].succeed("true")
    finally:
        with pytest.raises(JobError, match="WARNING: mine"):
            cluster.stop()
    assert [each.kind for each in cluster.outcome.failures] == ["kernel"]
    with pytest.raises(SetupError, match="not running"):
        cluster.nodes[0].run("true")


def test_callers_error_ends_the_cluster(tmp_path):
    with (
        pytest.raises(KeyError) as raised,
        Cluster(device="rxe", nodes=1, output=tmp_path) as cluster,
    ):
        cluster.nodes[0].start("sleep 999")
        raise KeyError("mine")
    assert "sleep 999" in "".join(raised.value.__notes__)
    assert json.loads((tmp_path / "result.json").read_text())["status"] == 1
    assert not processes_naming(f"{tmp_path}/node")


def test_cluster_that_is_never_stopped(tmp_path):
    program = f"""if True:
        from hfisim import Cluster
        cluster = Cluster(device="rxe", nodes=1, output={str(tmp_path)!r}).start()
        process = cluster.nodes[0].start("echo '<4>WARNING: unseen' >/dev/kmsg")
        cluster.wait_until(lambda: process.status == 0)
    """
    assert "WARNING: unseen" in python("-c", program, status=1)
    assert not processes_naming(f"{tmp_path}/node")


def test_the_guides_first_example():
    page = (CHECKOUT / "docs/python.md").read_text()
    assert "irdma0" in python("-c", re.search(r"```python\n(.*?)```", page, re.S)[1])


FAILING = """
import pytest

@pytest.mark.cluster(devices="hfi1", nodes=1)
class TestFailures:
    def test_assertion(self, cluster):
        cluster.nodes[0].succeed("echo a line of the log >/dev/kmsg")
        assert cluster.nodes[0].succeed("echo $GIVEN") != "there\\n"

    def test_late_report(self, cluster):
        process = cluster.nodes[0].start("echo '<4>WARNING: late' >/dev/kmsg")
        cluster.wait_until(lambda: process.status == 0)

@pytest.mark.cluster(devices="hfi1", fault="drop,opcode=0x77")
def test_rule_that_never_acts(cluster):
    pass
"""


def test_plugin_under_xdist(tmp_path):
    shutil.copy(CHECKOUT / "docs/examples/test_rdma.py", tmp_path)
    (tmp_path / "test_failing.py").write_text(FAILING)
    options = ["-n2", "--rdma-device=hfi1,irdma-gen2", "--rdma-output=logs"]
    options += ["--rdma-options=--env GIVEN=there", "--junitxml=junit"]
    report = pytest_in(tmp_path, *options, status=1)
    assert "2 failed, 5 passed, 3 skipped, 1 error" in report
    assert re.search(r"(?s)the end of node1.kernel.log.*\] a line of the log", report)
    assert re.search(r"FAILED .*test_late_report.*WARNING: late", report)
    assert re.search(r"ERROR .*never_acts.*never acted", report)
    results = [json.loads(p.read_text()) for p in tmp_path.glob("logs/*/result.json")]
    assert sorted(each["status"] for each in results) == [0] * 4 + [1] * 3
    assert 'name="hfi-sim-logs"' in (tmp_path / "junit").read_text()
