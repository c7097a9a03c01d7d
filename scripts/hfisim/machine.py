"""A node's QEMU command line, and the files that its guest finds at boot."""

import contextlib
import os
import shlex
import shutil
import socket
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import CHECKOUT, pyverbs
from .architectures import HOST
from .build import Products
from .guests import Guest
from .jobs import Job
from .options import NodeOptions, Options

KERNEL_ARGUMENTS = (
    "loglevel=7 panic=-1 oops=panic mitigations=off nokaslr cryptomgr.notests "
    "ipv6.autoconf=0 log_buf_len=1M"
)
# Strict, so that an address is refused from the moment that it is unmapped.
IOMMU_ARGUMENTS = "intel_iommu=on iommu.strict=1 iommu.passthrough=0"
FIRST_ADAPTER_SLOT = 0x10
# Enough for a RoCE path MTU of 4096.
ROCE_MTU = 4200
CABLE_BUFFER_BYTES = 4 << 20

# From the range set aside for benchmarks, and never routed out of a guest.
MANAGEMENT_NETWORK = "198.18.0"
RDMA_NETWORKS = "198.19"


def _settings(*words: str, **values: object) -> str:
    """A QEMU option, in which no value can start another setting."""
    pairs = (f"{key}={str(value).replace(',', ',,')}" for key, value in values.items())
    return ",".join([*words, *pairs])


def free_endpoints(count: int) -> list[tuple[str, int]]:
    """Free UDP ports, at a loopback address that no other launcher uses."""
    pid = os.getpid()
    address = f"127.{64 + (pid >> 16)}.{pid >> 8 & 0xFF}.{pid & 0xFF}"
    endpoints = []
    with contextlib.ExitStack() as stack:
        for _ in range(count):
            probe = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            probe.bind((address, 0))
            endpoints.append(probe.getsockname())
    return endpoints


@dataclass(frozen=True)
class Setting:
    """What all the nodes of a run share."""

    options: Options
    job: Job
    seed: int
    # Short, since it holds Unix sockets.
    runtime: Path
    output: Path
    endpoints: Sequence[tuple[str, int]]

    @property
    def staged(self) -> Path:
        return self.runtime / "staged"

    @property
    def switch_socket(self) -> Path:
        return self.runtime / "switch"

    @property
    def is_cabled(self) -> bool:
        """Soft-RoCE knows nothing of our fabric, so its pair gets a netdev."""
        return not all(node.device.qemu_type for node in self.options.nodes)

    def socket(self, node: int, name: str) -> Path:
        return self.runtime / f"{node}.{name}"

    def stage(self, products: Sequence[Products]) -> None:
        """Copy, so that a run is not disturbed by an edit or a rebuild."""
        shutil.copytree(CHECKOUT / "scripts/guest", self.staged / "guest")
        for kind, folder in {p.architecture: p.programs for p in products}.items():
            shutil.copytree(folder, self.staged / "programs" / kind.name)
        shutil.copytree(CHECKOUT / "tests/guest/lib", self.staged / "lib")
        shutil.copy(pyverbs.__file__, self.staged / "guest/rebind-pyverbs.py")
        (self.staged / "job").write_bytes(self.job.script)
        hosts = ["127.0.0.1 localhost", "::1 localhost"]
        for node in self.options.nodes:
            hosts.append(f"{MANAGEMENT_NETWORK}.{node.number} {node.name}")
            hosts += [
                f"{RDMA_NETWORKS}.{adapter}.{node.number} "
                f"{node.name}-rdma{adapter or ''}"
                for adapter in range(self.options.adapters)
            ]
        (self.staged / "hosts").write_text("\n".join(hosts) + "\n")


@dataclass(frozen=True)
class Machine:
    setting: Setting
    node: NodeOptions
    guest: Guest
    products: Products

    @property
    def console(self) -> Path:
        return self.setting.output / f"{self.node.name}.console.log"

    @property
    def kernel_log(self) -> Path:
        return self.setting.output / f"{self.node.name}.kernel.log"

    @property
    def qemu_log(self) -> Path:
        return self.setting.output / f"{self.node.name}.qemu.log"

    @property
    def has_terminal(self) -> bool:
        return self.setting.job.interactive and self.node.number == 1

    @property
    def is_debugged(self) -> bool:
        return self.setting.options.gdb == self.node.number

    def socket(self, name: str) -> Path:
        return self.setting.socket(self.node.number, name)

    @property
    def staged_modules(self) -> Path:
        return self.setting.staged / f"{self.node.name}.modules"

    def stage_modules(self) -> None:
        self.staged_modules.mkdir()
        for module in self.guest.modules:
            shutil.copy(module.path, self.staged_modules / f"{module.name}.ko")

    def _ports_go_active(self) -> bool:
        def is_off(node: NodeOptions, name: str) -> bool:
            return node.properties.get(name) in ("off", "no", "false", "n")

        # Along one cable, a port also depends on the far end.
        direct = self.node.properties.get("topology") == "direct"
        ends = self.setting.options.nodes if direct else [self.node]
        return not any(is_off(node, "sm") or is_off(node, "link") for node in ends)

    def write_environment(self, boot: int) -> None:
        options = self.setting.options
        size = shutil.get_terminal_size()
        values = {
            "HFI_SIM_NODE": self.node.number,
            "HFI_SIM_NODES": len(options.nodes),
            "HFI_SIM_ADAPTERS": options.adapters,
            "HFI_SIM_DEVICE": self.node.device.name,
            "HFI_SIM_DEVICES": ",".join(node.device.name for node in options.nodes),
            "HFI_SIM_GUEST": self.node.guest,
            "HFI_SIM_LINUX": self.guest.versions["linux"],
            "HFI_SIM_RDMA_CORE": self.guest.versions["rdma-core"],
            "HFI_SIM_IOMMU": int(options.iommu),
            "HFI_SIM_SANITIZER": self.node.sanitizer or "",
            "HFI_SIM_BOOT": boot,
            "HFI_SIM_ROCE_MTU": ROCE_MTU,
            "HFI_SIM_SEED": self.setting.seed,
            "HFI_SIM_AWAIT_PORTS": int(self._ports_go_active()),
            "HFI_SIM_TERMINAL_SIZE": f"{size.lines} {size.columns}",
            "TERM": os.environ.get("TERM", "dumb") if self.has_terminal else "dumb",
            **(self.guest.rdma_core.environment if self.guest.rdma_core else {}),
        }
        (self.setting.staged / f"{self.node.name}.env").write_text(
            "".join(
                f"export {name}={shlex.quote(str(value))}\n"
                for name, value in values.items()
            )
        )

    @property
    def folders(self) -> list[tuple[str, Path, str]]:
        """Those that the guest mounts: each one's tag, path, and whether read-only."""
        folders = [("staged", self.setting.staged, "on")]
        if share := self.setting.options.share:
            folders.append(("share", share, "off"))
        if rdma_core := self.guest.rdma_core:
            folders.append(("rdma-core", rdma_core.prefix, "on"))
        return folders

    def _disks(self) -> list[str]:
        arguments = []
        for name, image in (
            ("root", self.guest.root.image),
            ("modules", self.guest.kernel.modules),
        ):
            drive = _settings("if=none,format=raw,readonly=on", id=name, file=image)
            arguments += ["-drive", drive, "-device", f"virtio-blk-pci,drive={name}"]

        for tag, path, readonly in self.folders:
            local = "local,security_model=none,multidevs=remap"
            arguments += [
                *("-fsdev", _settings(local, id=tag, path=path, readonly=readonly)),
                *("-device", f"virtio-9p-pci,fsdev={tag},mount_tag={tag}"),
            ]
        return arguments

    def _channels(self) -> list[str]:
        def connect(name: str) -> tuple[str, str]:
            return "-chardev", _settings("socket", id=name, path=self.socket(name))

        arguments = [
            *("-chardev", _settings("file,id=console,append=on", path=self.console)),
            *("-serial", "chardev:console"),
            *connect("qmp"),
            *("-mon", "chardev=qmp,mode=control"),
            *("-device", "virtio-serial-pci,max_ports=8"),
            *connect("agent"),
            *("-device", "virtserialport,chardev=agent,name=agent"),
        ]
        if self.is_debugged:
            stub = _settings(
                "socket,id=gdb,server=on,wait=off", path=self.socket("gdb")
            )
            arguments += ["-chardev", stub, "-gdb", "chardev:gdb"]
        if self.has_terminal:
            arguments += connect("terminal")
            arguments += ["-device", "virtconsole,chardev=terminal"]
        return arguments

    def _management(self) -> list[str]:
        ends = {
            "local.path": self.socket("net"),
            "remote.path": self.setting.switch_socket,
        }
        unix = "dgram,id=management,local.type=unix,remote.type=unix"
        mac = f"52:54:00:00:00:{self.node.number:02x}"
        return [
            *("-netdev", _settings(unix, **ends)),
            *("-device", f"virtio-net-pci,netdev=management,romfile=,mac={mac}"),
        ]

    @property
    def _cable_ends(self) -> tuple[tuple[str, int], tuple[str, int]]:
        ends, number = self.setting.endpoints, self.node.number
        return ends[number - 1], ends[number % len(ends)]

    @contextlib.contextmanager
    def open_cable(self) -> Iterator[list[int]]:
        """QEMU's own socket would have a buffer that Soft-RoCE's window overruns."""
        if not self.setting.is_cabled:
            yield []
            return
        near, far = self._cable_ends
        with socket.socket(type=socket.SOCK_DGRAM) as cable:
            cable.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, CABLE_BUFFER_BYTES)
            cable.bind(near)
            cable.connect(far)
            yield [cable.fileno()]

    def _cable(self, opened: Sequence[int]) -> list[str]:
        if opened:
            return ["-netdev", f"dgram,id=cable,local.type=fd,local.str={opened[0]}"]
        (host, port), (_, far_port) = self._cable_ends
        return [
            "-netdev",
            f"dgram,id=cable,local.type=inet,local.host={host},local.port={port},"
            f"remote.type=inet,remote.host={host},remote.port={far_port}",
        ]

    def _capture_path(self, adapter: int, boot: int, plug: int = 0) -> Path:
        name = self.node.name + (f"-rdma{adapter}" if adapter else "")
        name += f"-boot{boot}" if boot > 1 else ""
        name += f"-plug{plug}" if plug else ""
        return self.setting.output / f"{name}.pcap"

    def _soft_roce(self, boot: int) -> list[str]:
        arguments = [
            "-device",
            f"virtio-net-pci,netdev=cable,romfile=,addr={FIRST_ADAPTER_SLOT:#x},"
            f"rx_queue_size=1024,host_mtu={ROCE_MTU},"
            f"mac=52:54:00:00:01:{self.node.number:02x}",
        ]
        if self.setting.options.pcap:
            dump = "filter-dump,id=capture,netdev=cable"
            arguments += ["-object", _settings(dump, file=self._capture_path(0, boot))]
        return arguments

    def adapter_properties(
        self, adapter: int, boot: int, plug: int = 0
    ) -> dict[str, object]:
        setting = self.setting
        # First adapters come first, so that a node's number is its LID.
        place = adapter * len(setting.options.nodes) + self.node.number
        values: dict[str, object] = {
            "id": f"rdma{adapter}",
            "addr": hex(FIRST_ADAPTER_SLOT + adapter),
            "node": place,
            # Each adapter's rules draw their own numbers.
            "seed": (setting.seed * 65537 + place * 256) % 2**32,
        }
        if self.node.behind_root_port:
            values |= {"bus": f"port{adapter}", "addr": "0x0"}
        if setting.is_cabled:
            values["netdev"] = "cable"
        else:
            values["fabric"] = "+".join(f"{host}:{n}" for host, n in setting.endpoints)
        if setting.options.pcap:
            values["pcap"] = self._capture_path(adapter, boot, plug)
        values |= self.node.properties
        if self.node.faults:
            values["add-fault"] = ";".join(rule.text for rule in self.node.faults)
        return values

    def _adapter(self, qemu_type: str, adapter: int, boot: int) -> list[str]:
        device = _settings(qemu_type, **self.adapter_properties(adapter, boot))
        port = _settings(
            "pcie-root-port",
            id=f"port{adapter}",
            addr=hex(FIRST_ADAPTER_SLOT + adapter),
            chassis=FIRST_ADAPTER_SLOT + adapter,
        )
        return ["-device", port] * self.node.behind_root_port + ["-device", device]

    def command(self, boot: int, cable: Sequence[int] = ()) -> list[str]:
        options, products, node = self.setting.options, self.products, self.node
        architecture = node.device.architecture
        cpu = architecture.tcg_cpu if options.accel == "tcg" else "host"
        accel = options.accel
        if node.tb_size and accel == "tcg":
            accel += f",tb-size={node.tb_size}"
        kernel_arguments = [KERNEL_ARGUMENTS, architecture.kernel_arguments]
        if architecture == HOST and options.accel == "tcg":
            kernel_arguments.append(f"tsc_early_khz={products.tsc_khz}")
        kernel_arguments += [IOMMU_ARGUMENTS] * options.iommu
        kernel_arguments += [f"hfi_sim_node={node.number}", *node.kernel_arguments]
        arguments = [
            *(str(options.qemu or products.qemu), "-L", str(products.bios)),
            *("-name", f"{node.name},debug-threads=on"),
            *("-nodefaults", "-display", "none", "-no-reboot"),
            *("-machine", architecture.machine, "-accel", accel),
            *("-cpu", cpu, "-smp", str(node.cpus)),
            *("-m", node.memory, "-d", "guest_errors,unimp"),
            *("-kernel", str(self.guest.kernel.image)),
            *("-initrd", str(self.guest.kernel.initramfs)),
            *("-append", " ".join(kernel_arguments)),
            *architecture.iommu * options.iommu,
            *self._disks(),
            *self._channels(),
            *self._management(),
            # Before the adapters, so that they can use a bus that these add.
            *node.qemu_arguments,
        ]
        if self.setting.is_cabled:
            arguments += self._cable(cable)
        if not node.device.qemu_type:
            return arguments + self._soft_roce(boot)
        for adapter in range(options.adapters):
            arguments += self._adapter(node.device.qemu_type, adapter, boot)
        return arguments
