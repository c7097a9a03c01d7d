"""Each case of the C unit tests and qtests."""

import pytest

import native


def pytest_generate_tests(metafunc):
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
