"""Each case of the C unit tests and qtests."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import native


def pytest_generate_tests(metafunc):
    if "program" not in metafunc.fixturenames:
        return
    cases = [
        pytest.param(program, path, id=path.removeprefix("/x86_64"))
        for program in native.programs(metafunc.config.option.sanitize).values()
        for path in native.cases(program)
    ]
    metafunc.parametrize("program, path", cases)


def test_native(program, path):
    result = native.run(program, "-p", path)
    assert result.returncode == 0, result.stdout
    assert f"ok 1 {path}\n" in result.stdout


def test_programs_stay_whole_while_another_run_builds_them():
    qemu = Path(native.programs()["hfi1-test"]["env"]["QTEST_QEMU_BINARY"])
    sizes = {qemu.stat().st_size}
    with ThreadPoolExecutor() as pool:
        building = pool.submit(native.built.__wrapped__, "test-programs", None)
        while not building.done():
            sizes.add(qemu.stat().st_size)
    assert building.result() == qemu.parent
    assert len(sizes) == 1
