"""A folder that comes from a guest stays in its place."""

import io
import tarfile

import pytest

from hfisim import JobError
from hfisim.cluster import copying


def archive(name, kind=tarfile.REGTYPE, mode=0o644):
    packed = io.BytesIO()
    with tarfile.open(None, "w", packed) as tar:
        member = tarfile.TarInfo(name)
        member.type, member.mode, member.linkname = kind, mode, ".."
        tar.addfile(member)
    return io.BytesIO(packed.getvalue())


@pytest.mark.parametrize(
    "name, kind",
    [
        ("../outside", tarfile.REGTYPE),
        ("{top}/outside", tarfile.REGTYPE),
        ("./a/../../outside", tarfile.DIRTYPE),
        ("link", tarfile.SYMTYPE),
        ("link", tarfile.LNKTYPE),
        ("device", tarfile.CHRTYPE),
    ],
)
def test_refused(name, kind, tmp_path):
    (target := tmp_path / "target").mkdir()
    with pytest.raises(JobError):
        copying.unpack(archive(name.format(top=tmp_path), kind), target)
    assert list(tmp_path.rglob("*")) == [target]


def test_no_file_runs_as_its_owner(tmp_path):
    copying.unpack(archive("program", mode=0o6755), tmp_path)
    assert (tmp_path / "program").stat().st_mode & 0o7100 == 0o100
