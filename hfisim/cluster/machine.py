"""A node's QEMU command line."""

import contextlib
import socket
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..architectures import HOST
from ..images.build import Products
from ..images.guests import Guest
from ..options import ModuleOption, NodeOptions
from .setting import Setting
from .snapshot_files import Snapshot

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
CLOCK = "clock"
HEAP = "heap"


def _settings(*words: str, **values: object) -> str:
    """A QEMU option, in which no value can start another setting."""
    pairs = (f"{key}={str(value).replace(',', ',,')}" for key, value in values.items())
    return ",".join([*words, *pairs])


def _folder(tag: str, path: Path, readonly: str) -> list[str]:
    local = "local,security_model=none,multidevs=remap"
    return [
        *("-fsdev", _settings(local, id=tag, path=path, readonly=readonly)),
        *("-device", f"virtio-9p-pci,fsdev={tag},mount_tag={tag}"),
    ]


@dataclass(frozen=True)
class Machine:
    setting: Setting
    node: NodeOptions
    guest: Guest
    products: Products
    # What it starts from, in place of a boot.
    snapshot: Snapshot | None = None
    # The file for its RAM, if it runs only to be saved as a snapshot.
    saved_ram: Path | None = None

    @property
    def is_warm(self) -> bool:
        """Whether it can start from a snapshot, and skip idle time."""
        options, node = self.setting.options, self.node
        # The firmware's tables describe what is behind these two.
        if options.iommu or node.behind_root_port:
            return False
        # TSan loses track of the big lock in the coroutine that loads a state.
        if node.sanitizer == "thread":
            return False
        return options.accel == "tcg" and not options.cold and not node.qemu_arguments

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
    def is_debugged(self) -> bool:
        return self.setting.options.gdb == self.node.number

    def socket(self, name: str) -> Path:
        return self.setting.runtime / f"{self.node.number}.{name}"

    @property
    def staged(self) -> Path:
        return self.setting.staged(self.node.device.architecture)

    @property
    def late_options(self) -> list[ModuleOption]:
        """Those for modules that are loaded after the boot."""
        if not self.node.module_options:
            return []
        late = self.guest.kernel.late_modules
        return [each for each in self.node.module_options if each.module in late]

    @property
    def folders(self) -> list[tuple[str, Path, str]]:
        """Those that the guest mounts: each one's tag, path, and whether read-only."""
        folders = []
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
        return arguments

    def _channels(self) -> list[str]:
        def connect(name: str) -> tuple[str, str]:
            return "-chardev", _settings("socket", id=name, path=self.socket(name))

        return [
            *("-chardev", _settings("file,id=console,append=on", path=self.console)),
            *("-serial", "chardev:console"),
            *connect("qmp"),
            *("-mon", "chardev=qmp,mode=control"),
            *("-device", "virtio-serial-pci,max_ports=2"),
            *connect("agent"),
            *("-device", "virtserialport,chardev=agent,name=agent"),
        ]

    def _debugger(self) -> list[str]:
        stub = _settings("socket,id=gdb,server=on,wait=off", path=self.socket("gdb"))
        return ["-chardev", stub, "-gdb", "chardev:gdb"] * self.is_debugged

    def _ram(self) -> list[str]:
        if self.saved_ram:
            file: dict[str, object] = {"mem-path": self.saved_ram, "share": "on"}
        elif self.snapshot:
            # Nodes share each page until they write to it.
            file = {"mem-path": self.snapshot.ram_path, "readonly": "on", "rom": "off"}
        else:
            return []
        backend = _settings("memory-backend-file,id=ram", size=self.node.memory, **file)
        return [
            *("-object", backend, "-machine", "memory-backend=ram"),
            *("-device", f"rdma-sim-clock,id={CLOCK}"),
            *["-incoming", "defer"] * bool(self.snapshot),
        ]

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
        if not self.setting.is_cabled or self.saved_ram:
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

    def capture_path(self, adapter: int, boot: int, plug: int = 0) -> Path:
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
            arguments += ["-object", _settings(dump, file=self.capture_path(0, boot))]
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
            "seed": (setting.options.seed * 65537 + place * 256) % 2**32,
        }
        if self.node.behind_root_port:
            values |= {"bus": f"port{adapter}", "addr": "0x0"}
        if setting.is_cabled:
            values["netdev"] = "cable"
        else:
            values["fabric"] = "+".join(f"{host}:{n}" for host, n in setting.endpoints)
        if setting.options.pcap:
            values["pcap"] = self.capture_path(adapter, boot, plug)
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

    @property
    def _kernel_arguments(self) -> list[str]:
        late = self.late_options
        return [
            KERNEL_ARGUMENTS,
            self.node.device.architecture.kernel_arguments,
            *[IOMMU_ARGUMENTS] * self.setting.options.iommu,
            *(str(each) for each in self.node.module_options if each not in late),
            *self.node.kernel_arguments,
        ]

    @property
    def tsc_khz(self) -> int | None:
        on_host_ticks = self.setting.options.accel == "tcg"
        if on_host_ticks and self.node.device.architecture == HOST:
            return self.products.tsc_khz
        return None

    @property
    def qemu(self) -> Path:
        return self.setting.options.qemu or self.products.qemu

    def hardware(self, *more_kernel_arguments: str) -> list[str]:
        """The part of the command that is the same for all who share a snapshot."""
        options, node = self.setting.options, self.node
        architecture = node.device.architecture
        cpu = architecture.tcg_cpu if options.accel == "tcg" else "host"
        return [
            *(str(self.qemu), "-L", str(self.products.bios)),
            *("-nodefaults", "-display", "none", "-no-reboot"),
            *("-machine", architecture.machine),
            *("-cpu", cpu, "-smp", str(node.cpus)),
            *("-m", node.memory, "-d", "guest_errors,unimp"),
            *("-kernel", str(self.guest.kernel.image)),
            *("-initrd", str(self.guest.kernel.initramfs)),
            *("-append", " ".join([*more_kernel_arguments, *self._kernel_arguments])),
            *architecture.iommu * options.iommu,
            *self._disks(),
        ]

    def command(self, boot: int, cable: Sequence[int] = ()) -> list[str]:
        options, node = self.setting.options, self.node
        accel = options.accel
        if node.tb_size and accel == "tcg":
            accel += f",tb-size={node.tb_size}"
        tsc = [f"tsc_early_khz={self.tsc_khz}"] if self.tsc_khz else []
        name = "snapshot" if self.saved_ram else node.name
        arguments = [
            *self.hardware(*tsc),
            *("-name", f"{name},debug-threads=on", "-accel", accel),
            *_folder("staged", self.staged, "on"),
            *self._channels(),
            *self._ram(),
            *("-device", f"rdma-sim-heap,id={HEAP}"),
        ]
        if self.saved_ram:
            return arguments

        # A guest from a snapshot finds these when it scans the bus again.
        arguments += self._management()
        for folder in self.folders:
            arguments += _folder(*folder)
        arguments += self._debugger()
        # Before the adapters, so that they can use a bus that these add.
        arguments += node.qemu_arguments
        if self.setting.is_cabled:
            arguments += self._cable(cable)
        if not node.device.qemu_type:
            return arguments + self._soft_roce(boot)
        for adapter in range(options.adapters):
            arguments += self._adapter(node.device.qemu_type, adapter, boot)
        return arguments
