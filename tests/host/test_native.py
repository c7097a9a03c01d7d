"""Each case of the C unit tests and qtests."""

import functools
import json
import os
import subprocess

import pytest

from hfisim import build, steps


@functools.cache
def programs():
    with build.workspace() as space, steps.step("building the C tests") as step:
        step.run(["ninja", "-C", space.folder, "test-programs"], env=space.env)
    return json.loads((space.folder / "meson-info/intro-tests.json").read_text())


def run(program, *arguments):
    return subprocess.run(
        [program["cmd"][0], *arguments],
        env=os.environ | program["env"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )


def cases():
    for program in programs():
        lines = run(program, "-l").stdout.splitlines()
        paths = [line for line in lines if line.startswith("/")]
        assert paths, f"{program['name']} lists no case: {lines}"
        for path in paths:
            yield pytest.param(program, path, id=path.removeprefix("/x86_64"))


@pytest.mark.parametrize("program, path", cases())
def test_native(program, path):
    result = run(program, "-p", path)
    assert result.returncode == 0, result.stdout
    assert f"ok 1 {path}\n" in result.stdout
