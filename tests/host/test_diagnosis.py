"""What a failed run tells of itself, and --shell-on-failure."""

import gzip
import re

from launcher import hfi_sim

ALONE = ("run", "--device", "rxe", "--nodes", 1)


def test_failure_explains_itself(tmp_path):
    job = """
        sh -c 'kill -SEGV $$'
        hfi-sim-pair ib_write_bw -F -n 5 -u 10 >/dev/null 2>&1
        rping -s -p 7777 & until rdma resource show cm_id | grep -q LISTEN; do :; done
        hfi-sim-ctl barrier; exit 3
    """
    options = ["--device", "irdma-gen2", "--property", "ack-timeout=50"]
    options += ["--fault", "node2:drop,opcode=0x07", "--output", tmp_path]
    said = hfi_sim("run", *options, "--", "bash", "-c", job, status=1).stderr
    for text in (said, (tmp_path / "node2.diagnosis.txt").read_text()):
        assert re.search(r"S rping -s -p 7777(, in |\n    )\w+", text)
        assert re.search(r"state LISTEN .*comm rping", text)
        assert re.search(
            r"adapters stopped ---\nrdma0: QP \d+ failed .*any retry", text
        )
        assert re.search(r"s ago: drop-by-rule, qp \d+, opcode 0x07, psn \d+", text)
    assert re.search(r"s ago: drop-rx-out-of-sequence, qp \d+", said)
    (core,) = tmp_path.glob("node2.core.sh.*.gz")
    assert str(core) in said
    assert gzip.decompress(core.read_bytes()).startswith(b"\x7fELF")

    hfi_sim(*ALONE, "--output", tmp_path, "--", "true")
    assert not [*tmp_path.glob("*.diagnosis.txt"), *tmp_path.glob("*.gz")]


def test_timeout_explains_itself():
    job = "ping -c 1 -W 0.1 198.19.0.9; exec sleep 999"
    options = ["--fault", "drop,opcode=0x64,qp=0xffffff", "--nodes", 1, "--timeout", 3]
    said = hfi_sim("run", *options, "--", "bash", "-c", job, status=124).stderr
    assert re.search(r"S sleep 999, in \w*nanosleep", said)
    assert "s ago: drop-by-rule, qp 16777215, opcode 0x64" in said


def test_shell_on_failure():
    job = "echo $HFI_SIM_NODE >/tmp/left; sleep 999 & exit $((HFI_SIM_NODE - 1))"
    typed = "echo on $(</tmp/left) $(pgrep -c sleep); hfi-sim-ctl resources | wc -l\n"
    run = ["run", "--device", "rxe", "--shell-on-failure", "--"]
    assert (
        hfi_sim(*run, "bash", "-c", job, stdin=typed, status=1).stdout == "on 2 1\n3\n"
    )
    assert hfi_sim(*run, "true", stdin=typed).stdout == ""


def test_shell_on_a_failure_that_shows_only_at_the_end():
    run = ["run", "--nodes", 1, "--fault", "drop,opcode=0x77", "--shell-on-failure"]
    result = hfi_sim(*run, "--", "true", stdin="hfi-sim-ctl fault\n", status=1)
    assert result.stdout == "drop,opcode=0x77\n"
    assert "never acted" in result.stderr
