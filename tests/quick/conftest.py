"""These tests need no QEMU, no guest and no download."""

import pytest


@pytest.fixture(autouse=True)
def cache_that_cannot_be_filled(tmp_path_factory, monkeypatch):
    """The launcher refuses to build in a path with a space."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("c") / "a cache"))
