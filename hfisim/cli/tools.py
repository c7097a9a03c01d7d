"""The commands that start no node."""

import argparse
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from .. import CHECKOUT
from ..adapters import DEVICES
from ..architectures import ARCHITECTURES, HOST
from ..errors import UsageError
from ..images import build, driver_build, firmware, kernel_config
from . import clean, doctor


def become_qemu(arguments: Sequence[str]) -> NoReturn:
    architecture = HOST
    if arguments[:1] == ["--arch"]:
        if "".join(arguments[1:2]) not in ARCHITECTURES:
            raise UsageError(f"--arch: expected {' or '.join(ARCHITECTURES)}")
        architecture, arguments = ARCHITECTURES[arguments[1]], arguments[2:]
    products = build.products(architecture)
    os.execv(products.qemu, [str(products.qemu), "-L", str(products.bios), *arguments])


def run(arguments: argparse.Namespace) -> None:
    match arguments.command:
        case "clean":
            clean.run(arguments.dry_run)
        case "doctor":
            doctor.run()
        case "graft":
            script = CHECKOUT / "scripts/graft"
            os.execv(sys.executable, [sys.executable, script, "--", arguments.tree])
        case "firmware":
            firmware.write(arguments.folder)
        case "kernel-config":
            print(kernel_config.recommended(DEVICES[arguments.device]), end="")
        case "kernel-source":
            driver_build.write_source(arguments.guest, arguments.folder)
        case "build-module":
            built = driver_build.build_module(arguments.guest, arguments.folder)
            print(*built, sep="\n")
