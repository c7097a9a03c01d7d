"""The QEMU command line of docs/fabric.md, on a guest that knows nothing of us."""

import functools
import re
import shlex
import subprocess

from hfisim import CHECKOUT
from hfisim.architectures import HOST
from hfisim.cluster.setting import free_endpoints
from hfisim.images import kernel
from launcher import LIMIT_SECONDS, hfi_sim, stock_file

INIT = """#!/busybox sh
/busybox mkdir /sys
/busybox mount -t sysfs sys /sys
for module in /*.ko; do /busybox insmod $module; done
port=/sys/class/infiniband/hfi1_0/ports/1
for try in $(/busybox seq 600); do
    /busybox grep -q ACTIVE $port/state && break
    /busybox sleep 0.1
done
echo "port:" $(/busybox cat $port/state $port/lid)
/busybox poweroff -f
"""


def write_initrd(stock, folder):
    read = functools.partial(stock_file, "stable")
    tree = folder / "tree"
    hfi_sim("firmware", tree / "lib/firmware")
    line = re.search(r"^.*/hfi1\.ko:.*$", read("modules.dep").decode(), re.MULTILINE)
    for position, path in enumerate(reversed(line[0].replace(":", "").split())):
        (tree / f"{position:02}.ko").write_bytes(read(path))
    (tree / "init").write_text(INIT)
    (tree / "init").chmod(0o755)
    pack = 'cpio -i busybox <"$0" && find . | cpio -o -H newc >../initrd.img'
    subprocess.run(["sh", "-c", pack, stock.initramfs], cwd=tree, check=True)


def test_port_goes_active(tmp_path):
    stock = kernel.prepare("stable", HOST)
    write_initrd(stock, tmp_path)
    (tmp_path / "vmlinuz").symlink_to(stock.image)
    (tmp_path / "scripts").symlink_to(CHECKOUT / "scripts")

    page = (CHECKOUT / "docs/fabric.md").read_text()
    command = re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1].replace("\\\n", "")
    # Its ports may be taken on this host.
    fabric = "+".join(f"{address}:{port}" for address, port in free_endpoints(2))
    command = command.replace("127.0.0.1:7001-7002", fabric)
    console = subprocess.check_output(
        shlex.split(command),
        cwd=tmp_path,
        stdin=subprocess.DEVNULL,
        timeout=LIMIT_SECONDS,
    )
    assert b"port: 4: ACTIVE 0x1" in console
