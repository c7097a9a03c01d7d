"""Options and scripts, as users give them."""

import pytest

from hfisim import Cluster, UsageError
from hfisim.cluster import jobs
from launcher import hfi_sim


@pytest.mark.parametrize(
    "line, words",
    [
        ("run", "either -- COMMAND"),
        ("run --device mlx5 -- true", "'mlx5' is not one of hfi1"),
        ("run --device hfi1,rxe -- true", "cannot share a fabric"),
        ("run --device hns --guest latest -- true", "hns needs an arm64 build"),
        ("run --device hns --accel kvm -- true", "needs --accel tcg"),
        ("run --device irdma-gen3 --guest stable -- true", "rdma-core 64 or later"),
        ("run --nodes 65 -- true", "'65' is not a number from 1 to 64"),
        ("run --nodes 64 --adapters 2 -- true", "at most 64 adapters"),
        ("run --cpus node3:2 -- true", "'3' is not a number from 1 to 2"),
        ("run --memory lots -- true", "'lots' is not a size"),
        ("run --package=--purge -- true", "not a package name"),
        ("run --property node=2 -- true", "sets 'node' itself"),
        ("run --device rxe --fault drop -- true", "is rxe"),
        ("run --timeout nan -- true", "not a positive time"),
        ("run --ignore-log ( -- true", "--ignore-log"),
        ("run --script absent.sh", "No such file"),
        ("run --share absent -- true", "not a folder"),
        ("run --share . --share .. -- true", "--share can be given only once"),
        ("run --script a --script b", "--script can be given only once"),
        ("run --expect-guest-error ( -- true", "--expect-guest-error"),
        ("run --fault ; -- true", "holds no rule"),
        ("run --settle -1 -- true", "--settle"),
        ("perftest --nodes 1 ib_write_bw", "two nodes"),
        ("qemu --arch vax", "--arch"),
        ("run --env 1=2 -- true", "'1=2' is not NAME=VALUE"),
        ("run --env NOT_SET_HERE -- true", "NOT_SET_HERE has no value"),
        ("check --shell-on-failure", "the command that repeats a failure"),
        ("shell --node 2", "--node needs the --name"),
        ("shell --name a --cpus 2", "--cpus is for 'hfi-sim up'"),
        ("up --repeat 2", "are for 'run'"),
        ("up --name ../a", "is not up to 64 letters"),
        ("exec", "exec takes -- COMMAND"),
        ("exec --timeout 0 -- true", "not a positive time"),
        ("exec --name absent -- true", "no cluster 'absent' is up"),
        ("down", "no cluster 'default' is up"),
        ("cp a b", "must begin with nodeK:"),
        ("cp node1:a node2:b", "must begin with nodeK:"),
        ("cp node1:a /dev/stdout", "use 'hfi-sim exec' with cat"),
        ("cp node1:a absent/", "absent/ is not a folder"),
        ("reload --module absent.ko", "'absent.ko' does not exist"),
    ],
)
def test_bad_usage(line, words):
    result = hfi_sim(*line.split(), status=2)
    assert words in result.stderr
    assert not result.stdout


@pytest.mark.parametrize(
    "saved", [b"a\r\nb\r\n", b"\xef\xbb\xbfa\nb", b"a\rb\r", b"a\r\r\nb\n"]
)
def test_scripts_as_editors_save_them(saved, tmp_path):
    (tmp_path / "job").write_bytes(saved)
    assert jobs.script(tmp_path / "job").script == b"a\nb\n"


def test_utf16_script(tmp_path):
    (tmp_path / "job").write_text("true\n", encoding="utf-16")
    assert "UTF-16" in hfi_sim("run", "--script", tmp_path / "job", status=2).stderr


def test_keywords_are_the_options():
    chosen = Cluster(
        device=["irdma-gen2", "irdma-gen3", "irdma-gen2"],
        fault=["drop,nth=1", "node2:delay"],
        env={"A": "b c"},
        module_option="node3:irdma.x=a b",
        pcap=True,
        iommu=False,
        share=None,
    ).options
    assert [node.guest for node in chosen.nodes] == ["stable", "latest", "stable"]
    assert [len(node.faults) for node in chosen.nodes] == [1, 2, 1]
    assert chosen.nodes[0].environment == {"A": "b c"}
    assert list(map(str, chosen.nodes[2].module_options)) == ['irdma.x="a b"']
    assert (chosen.pcap, chosen.iommu, chosen.share) == (True, False, None)


@pytest.mark.parametrize(
    "keywords, words",
    [
        ({"colour": "red"}, "--colour"),
        ({"nodes": 0}, "'0' is not a number"),
        ({"repeat": 2}, "only for the command line"),
    ],
)
def test_bad_keywords(keywords, words):
    with pytest.raises(UsageError, match=words):
        Cluster(**keywords)


def test_firmware(tmp_path):
    hfi_sim("firmware", tmp_path / "new")
    names = {path.name for path in (tmp_path / "new").iterdir()}
    assert names == {f"hfi1_{x}.fw" for x in ("dc8051", "fabric", "sbus", "pcie")}
