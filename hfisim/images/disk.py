"""Read-only disk images, made without root."""

import shutil
from pathlib import Path

from ..steps import Step
from . import host

BLOCK_BYTES = 4096
SLACK_BYTES = 32 << 20


def pack(step: Step, tree: Path, image: Path) -> None:
    """Turn a folder into an ext4 image, and remove the folder."""
    sizes = [path.lstat().st_size for path in tree.rglob("*")]
    total = (sum(sizes) + BLOCK_BYTES * len(sizes)) * 11 // 10 + SLACK_BYTES
    step.run(
        ["mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-b", str(BLOCK_BYTES)]
        + ["-N", str(len(sizes) + 1024), "-E", "root_owner=0:0", "-d", tree]
        + [image, str(total // BLOCK_BYTES)],
        env=host.SBIN_ENV,
    )
    shutil.rmtree(tree)
