"""The hfi-sim launcher: builds QEMU and guests, and runs jobs on them."""

from pathlib import Path

# Or an installed copy of it.
CHECKOUT = Path(__file__).resolve().parents[2]
VERSION = (CHECKOUT / "VERSION").read_text().strip()
