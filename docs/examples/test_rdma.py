"""Run it with: pytest --rdma-device hfi1,irdma-gen2 test_rdma.py"""

import pytest


def test_rping(cluster):
    server, client = cluster.nodes
    listener = server.start("rping -s -C 10 -p 7174")
    server.wait_for_port(7174)
    assert "rdma-ping-9" in client.succeed(f"rping -c -v -C 10 -a {server.rdma_host}")
    assert listener.wait().status == 0


@pytest.mark.cluster(pcap=True)
def test_write_survives_a_lost_packet(cluster):
    sender = cluster.nodes[1]
    sender.add_fault("drop,opcode=0x07,nth=3")
    cluster.succeed("hfi-sim-pair ib_write_bw -F -n 20")
    assert sender.counters()["drop-by-rule"] == 1
    assert sender.capture().stat().st_size > 20 * 65536
