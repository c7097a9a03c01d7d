"""The processors that guests run on."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    # As QEMU and GCC name it, and then as Debian does.
    name: str
    debian: str
    machine: str
    tcg_cpu: str
    kernel_arguments: str
    # In a built kernel tree.
    kernel_image: str
    elf_machine: int
    iommu: tuple[str, ...]
    # Beside those that every build needs.
    host_packages: tuple[str, ...] = ()

    @property
    def qemu(self) -> str:
        return f"qemu-system-{self.name}"


X86_64 = Architecture(
    name="x86_64",
    debian="amd64",
    machine="q35,sata=off,smbus=off,i8042=off",
    # TCG copies a byte at a time for `rep movsb`, which the first two make Linux
    # prefer, and it walks five levels of page tables more slowly than four.
    tcg_cpu="max,erms=off,fsrm=off,la57=off",
    kernel_arguments="console=ttyS0 no_timer_check tsc=reliable",
    kernel_image="arch/x86/boot/bzImage",
    elf_machine=62,
    iommu=("-device", "intel-iommu,intremap=off"),
)
AARCH64 = Architecture(
    name="aarch64",
    debian="arm64",
    # A GICv3 brings an ITS, for MSI-X.
    machine="virt,gic-version=3",
    # It has no pointer authentication, which TCG is slow at.
    tcg_cpu="cortex-a72",
    kernel_arguments="console=ttyAMA0",
    kernel_image="arch/arm64/boot/Image",
    elf_machine=183,
    iommu=("-machine", "iommu=smmuv3"),
    host_packages=("gcc-aarch64-linux-gnu", "libfdt-dev"),
)
HOST = X86_64
ARCHITECTURES = {each.name: each for each in (X86_64, AARCH64)}
