"""--kernel, --module, --rdma-core, --gdb and --iommu."""

import json
import os
import re
import shutil
import subprocess

import pytest

from hfisim import steps
from hfisim.adapters import DEVICES
from hfisim.architectures import HOST
from hfisim.images import debian, host, kernel, kernel_config, rootfs
from launcher import LIMIT_SECONDS, hfi_sim, stock_file

RDMAVT = "kernel/drivers/infiniband/sw/rdmavt/rdmavt.ko"
ONE_NODE = ("run", "--nodes", 1)


def test_kernel_from_packages(tmp_path):
    with steps.step("fetching a kernel") as step, debian.archive(step) as archive:
        names = kernel.packages(archive, "latest", HOST)
        for package in archive.download(names):
            shutil.copy(package, tmp_path)
    # The archive's kernel may be newer than the cached guest's.
    release = names[0].removeprefix("linux-image-")
    job = ["bash", "-c", "uname -r; hfi-sim-pair verbs-check -n 2 >&2"]
    result = hfi_sim("run", "--kernel", f"node2:{tmp_path}", "--", *job)
    assert sorted(result.stdout.splitlines()) == [
        f"node1: {kernel.prepare('stable', HOST).release}",
        f"node2: {release}",
    ]


@pytest.mark.parametrize(
    "device, guest",
    [
        ("hfi1", "stable"),
        ("hfi1", "latest"),
        ("irdma-gen2", "stable"),
        ("irdma-gen3", "latest"),
        ("hns", "stable"),
    ],
)
def test_stock_kernel_has_the_fragment(device, guest):
    stock = kernel.prepare(guest, DEVICES[device].architecture)
    wanted = kernel_config.parse(kernel_config.required(DEVICES[device], iommu=True))
    assert kernel_config.missing(stock.config, wanted) == []


def test_kernel_that_lacks_options(tmp_path):
    config = kernel_config.recommended(DEVICES["hfi1"])
    files = {
        ".config": re.sub(
            r"(CONFIG_(9P_FS|INFINIBAND_HFI1))=.", r"# \1 is not set", config
        ),
        "include/config/kernel.release": "6.99.0\n",
        HOST.kernel_image: "",
    }
    for name, text in files.items():
        assert name in hfi_sim("setup", "--kernel", tmp_path, status=2).stderr
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    message = hfi_sim("setup", "--kernel", tmp_path, status=2).stderr
    assert "6.99.0 lacks CONFIG_9P_FS CONFIG_INFINIBAND_HFI1\n" in message


def test_module_on_one_node(tmp_path):
    stock = stock_file("stable", RDMAVT)
    # Without its signature, which the edit breaks, and so taints the kernel.
    unsigned = stock.rpartition(b"~Module signature")[0]
    (tmp_path / "my vt.ko").write_bytes(unsigned.replace(b"Verbs Tr", b"Verbs TR"))
    job = "modinfo -d rdmavt; cat /sys/module/rdmavt/taint"
    result = hfi_sim(
        "run", "--module", f"node2:{tmp_path}/my vt.ko", "--", "sh", "-c", job
    )
    assert f"node2: loaded {tmp_path}/my vt.ko, build id " in result.stderr
    assert "node1: loaded" not in result.stderr
    assert sorted(result.stdout.splitlines()) == [
        "node1: ",
        "node1: RDMA Verbs Transport Library",
        "node2: E",
        "node2: RDMA Verbs TRansport Library",
    ]


def test_module_for_another_kernel(tmp_path):
    (tmp_path / "vt.ko").write_bytes(stock_file("latest", RDMAVT))
    message = hfi_sim("setup", "--module", tmp_path / "vt.ko", status=2).stderr
    for guest in ("stable", "latest"):
        assert kernel.prepare(guest, HOST).release in message
    (tmp_path / "vt.ko").write_text("text")
    assert (
        "is not an" in hfi_sim("setup", "--module", tmp_path / "vt.ko", status=2).stderr
    )


def test_rdma_core(tmp_path):
    prefix = tmp_path / "own, new"
    assert "no libibverbs" in hfi_sim("setup", "--rdma-core", tmp_path, status=2).stderr
    with (
        steps.step("fetching rdma-core") as step,
        debian.archive(step, testing=True) as archive,
    ):
        archive.unpack(rootfs.NEWEST_RDMA_CORE, tmp_path / "root", dependencies=False)
    (tmp_path / "root/usr").rename(prefix)
    job = """
        LD_DEBUG=files ibv_devinfo 2>&1 | grep -o 'calling init: .*'
        hfi-sim-pair ib_send_lat -n 10 >&2 && rdma-core-tests test_query_gid$ >&2
    """
    options = ["--rdma-core", f"node2:{prefix}", "--output", tmp_path / "out"]
    job = f"PATH=/run/hfi-sim/lib:$PATH; {job}"
    loaded = hfi_sim("run", *options, "--", "bash", "-c", job).stdout
    assert re.findall(
        r"(node\d): .* (/\w+)/.*libhfi1verbs", "\n".join(sorted(loaded.splitlines()))
    ) == [
        ("node1", "/usr"),
        ("node2", "/opt"),
    ]
    versions = json.loads((tmp_path / "out/versions.json").read_text())
    assert float(versions["node2"]["rdma-core"]) >= 65


def test_gdb():
    typed = "break rvt_create_qp\ncontinue\ninfo symbol $pc\ndelete\ndetach\n"
    job = ["sh", "-c", "timeout 2 ibv_rc_pingpong; echo over"]
    output = hfi_sim(*ONE_NODE, "--gdb", "--", *job, stdin=typed).stdout
    assert re.search(r"Breakpoint 2, .* in rvt_create_qp.*over", output, re.DOTALL)


# Aims the credit return of the driver's first send context, 159,
# at an address that nothing has mapped.
STRAY_DMA = """
import mmap, time
with open("/sys/bus/pci/devices/0000:00:10.0/resource0", "r+b") as bar:
    page = memoryview(mmap.mmap(bar.fileno(), 4096, offset=0x1909000)).cast("Q")
page[0xF20 // 8] = 0x7000000
page[0xF28 // 8] = 1
time.sleep(1)
print("alive")
"""


def test_iommu_reports_stray_dma(tmp_path):
    options = ["--iommu", "--append", "iomem=relaxed", "--output", tmp_path]
    result = hfi_sim(*ONE_NODE, *options, "--", "python3", "-c", STRAY_DMA, status=1)
    assert result.stdout == "alive\n"
    assert re.search(r"DMAR: \[DMA Write.* fault addr 0x7000000 ", result.stderr)
    assert "CREDIT_RETURN_ADDR 0x7000038" in (tmp_path / "node1.qemu.log").read_text()


@pytest.mark.parametrize("device", ["hfi1", "irdma-gen3"])
def test_traffic_behind_an_iommu(device):
    job = "test -e /sys/bus/pci/devices/*:10.0/iommu && hfi-sim-pair verbs-check -n 10"
    hfi_sim("run", "--iommu", "--device", device, "--", "bash", "-c", job)


@pytest.mark.long
def test_small_kernel_with_lockdep(tmp_path):
    host.require(["bc", "libelf-dev", "libssl-dev"])
    tree, fragment = tmp_path / "linux", tmp_path / "fragment"
    hfi_sim("kernel-source", tree)
    built_in = hfi_sim("kernel-config").stdout.replace("=m", "=y")
    fragment.write_text(built_in + "CONFIG_PROVE_LOCKING=y\n")
    for goal in (f"KCONFIG_ALLCONFIG={fragment} allnoconfig", f"-j{os.cpu_count()}"):
        make = ["make", "-s", "-C", tree, *goal.split()]
        subprocess.run(make, check=True, timeout=LIMIT_SECONDS)
    config = kernel_config.parse((tree / ".config").read_text())
    assert config.items() >= kernel_config.parse(fragment.read_text()).items()
    result = hfi_sim("check", "--kernel", tree, "core")
    assert re.search(r"^\d+ passed, 0 failed$", result.stdout, re.MULTILINE)
    assert "known lock order in loopback" in result.stderr
