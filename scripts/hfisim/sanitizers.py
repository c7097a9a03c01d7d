"""What a program that is built with a sanitizer needs."""

KINDS = ("address", "thread")
PACKAGES = ("clang-19", "libclang-rt-19-dev", "llvm-19")


def environment() -> dict[str, str]:
    """Settings that the user's own may override. Other programs ignore them."""
    return {
        # GLib's own allocator would hide faults, and look like races.
        "G_SLICE": "always-malloc",
        "ASAN_OPTIONS": "print_legend=0",
        "UBSAN_OPTIONS": "print_stacktrace=1",
    }
