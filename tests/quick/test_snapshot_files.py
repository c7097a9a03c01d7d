"""Which snapshots in the cache are opened, and how many are kept."""

import os

import pytest

from hfisim.cluster import snapshot_files
from hfisim.cluster.snapshot_files import FILES, SEAL


def make(key):
    folder = snapshot_files.place(key)
    folder.mkdir(parents=True)
    for name in FILES:
        (folder / name).write_bytes(name.encode() * 4096)
    snapshot_files.seal(folder, key)
    return folder


def opens(folder, key):
    snapshot = snapshot_files.open_sealed(folder, key)
    return bool(snapshot) and not snapshot.close()


def rewrite_unseen(path):
    """With its size and its time as they were."""
    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_bytes(bytes(before.st_size))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("name", [*FILES, SEAL])
@pytest.mark.parametrize(
    "damage",
    [os.unlink, lambda path: os.truncate(path, 9), rewrite_unseen],
    ids=["removed", "truncated", "rewritten"],
)
def test_damage(name, damage):
    folder = make("key")
    assert opens(folder, "key")
    damage(folder / name)
    assert not opens(folder, "key")


def test_snapshot_under_another_key():
    assert not opens(make("old").rename(snapshot_files.place("new")), "new")


def test_those_used_last_are_kept(monkeypatch):
    folders = [make(str(number)) for number in range(4)]
    for age, folder in enumerate(folders):
        os.utime(folder, (age, age))
    in_use = snapshot_files.open_sealed(folders[0], "0")
    one = sum(path.stat().st_blocks * 512 for path in folders[0].iterdir())
    monkeypatch.setattr(snapshot_files, "MOST_BYTES", 2 * one)
    snapshot_files.prune()
    assert [folder.exists() for folder in folders] == [True, False, False, True]

    os.utime(folders[0], (0, 0))
    monkeypatch.setattr(snapshot_files, "MOST_BYTES", 0)
    snapshot_files.prune()
    assert [folder.exists() for folder in folders] == [False, False, False, True]
    assert in_use.ram.read(3) == b"ram"
    in_use.close()
