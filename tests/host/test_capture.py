"""tshark decodes the captures."""

import subprocess

from launcher import hfi_sim

WRITE_FIRST, WRITE_MIDDLE, WRITE_LAST, ACKNOWLEDGE = 6, 7, 8, 17


def decode(capture, condition, *fields):
    output = subprocess.run(
        ["tshark", "-n", "--disable-protocol", "rpcordma", "-r", capture]
        + ["-Y", condition, "-T", "fields", *(f"-e{field}" for field in fields)],
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    return [
        tuple(int(value, 0) for value in line.split()) for line in output.splitlines()
    ]


def test_omni_path(tmp_path):
    options = ["--pcap", "--output", tmp_path, "--fault", "node2:drop,opcode=7,nth=3"]
    hfi_sim("perftest", *options, "ib_write_bw", "-F", "-n", 5, "-s", 16384, "-m", 4096)
    sent, received = (
        decode(
            tmp_path / f"node{node}.pcap",
            "opa.bth.opcode >= 6 && opa.bth.opcode <= 8",
            "opa.bth.opcode",
            "opa.bth.psn",
        )
        for node in (2, 1)
    )
    assert sent == received
    first = sent[0][1]
    # The third middle packet is missing, until it is sent again.
    assert [(opcode, (psn - first) % 2**24) for opcode, psn in sent[:6]] == [
        (WRITE_FIRST, 0),
        (WRITE_MIDDLE, 1),
        (WRITE_MIDDLE, 2),
        (WRITE_LAST, 3),
        (WRITE_FIRST, 4),
        (WRITE_MIDDLE, 6),
    ]
    assert len({psn for _, psn in sent}) == 20
    capture = tmp_path / "node2.pcap"
    assert decode(capture, f"opa.bth.opcode == {ACKNOWLEDGE}", "frame.number")
    assert not decode(capture, "_ws.malformed", "frame.number")


def test_roce_with_soft_roce(tmp_path):
    job = "hfi-sim-pair verbs-check -n 10 && hfi-sim-pair ib_send_bw -F -R -c UD -n 5"
    options = ["--device", "irdma-gen3,rxe", "--pcap", "--output", tmp_path]
    # Or else perftest's request can come before its server listens.
    options += ["--fault", "node1:delay,direction=rx,qp=1,ms=200"]
    hfi_sim("run", *options, "--", "bash", "-c", job)
    capture = tmp_path / "node1.pcap"
    ours = "infiniband && ip.src == 198.19.0.1"
    opcodes = {opcode for (opcode,) in decode(capture, ours, "infiniband.bth.opcode")}
    # Every RC opcode but the two that invalidate, and QP1's datagrams.
    assert opcodes >= {*range(0x15), 0x64}
    assert not decode(capture, "_ws.malformed", "frame.number")
