"""Builds and runs the C test programs."""

import functools
import json
import os
import subprocess

from hfisim import steps
from hfisim.images import build, sanitizers


@functools.cache
def built(target, sanitizer):
    """Return the folder that holds the products of a meson target."""
    with (
        build.workspace(sanitizer=sanitizer) as space,
        steps.step(f"building {target}") as step,
    ):
        step.run(["ninja", "-C", space.folder, target], env=space.env)
    return space.folder


def programs(sanitizer=None):
    listing = built("test-programs", sanitizer) / "meson-info/intro-tests.json"
    return {each["name"]: each for each in json.loads(listing.read_text())}


def run(program, *arguments, **environment):
    return subprocess.run(
        [program["cmd"][0], *arguments],
        env=sanitizers.environment() | os.environ | program["env"] | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        timeout=600,
    )


def cases(program):
    # Debian 13's GLib lists them as TAP comments.
    lines = [line.removeprefix("# ") for line in run(program, "-l").stdout.splitlines()]
    paths = [line for line in lines if line.startswith("/")]
    assert paths, f"{program['name']} lists no case: {lines}"
    return paths
