"""What a program that is built with a sanitizer needs."""

from .. import CHECKOUT

PACKAGES = ("clang-19", "libclang-rt-19-dev", "llvm-19")
QEMUS_RACES = CHECKOUT / "scripts/qemu-races"
# How many times longer a guest may take.
SLOWDOWN = {"thread": 10}


def environment() -> dict[str, str]:
    """Settings that the user's own may override. Other programs ignore them."""
    return {
        # GLib's own allocator would hide faults, and look like races.
        "G_SLICE": "always-malloc",
        "ASAN_OPTIONS": "print_legend=0",
        "UBSAN_OPTIONS": "print_stacktrace=1",
        # A qtest forks, and QEMU's library then starts a thread in the child.
        "TSAN_OPTIONS": "die_after_fork=0 atexit_sleep_ms=0 "
        f'suppressions="{QEMUS_RACES}"',
    }
