"""libFuzzer on each device and each parser: a seeded pass, and half an hour."""

import functools
import os
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

import pytest

import native
import recording
from hfisim import CHECKOUT
from hfisim.images import cache, sanitizers

# Each device, and the qtests that its first inputs are recorded from.
DEVICES = {
    "hfi-sim": "hfi1-test",
    "hns-sim": "hns-test",
    "irdma-gen2-sim": "irdma-gen2-test",
    "irdma-gen3-sim": "irdma-gen3-test",
}
# Behind an IOMMU a device has no thread, and so no posted writes.
IOMMU = "-iommu"
PARSERS = ["mads", "roce", "rules", "wire"]
TARGETS = [*DEVICES, *(device + IOMMU for device in DEVICES), *PARSERS]
LONGEST_DEVICE_INPUT = 4096 * recording.STEP.size
LONG_SECONDS = 1800


@functools.cache
def recorded(device):
    """Its first inputs, of which every second one posts its writes."""
    program = native.programs()[DEVICES[device]]
    with tempfile.TemporaryDirectory() as folder:
        result = native.run(program, RDMA_QTEST_RECORDING=f"{folder}/qtest")
        assert result.returncode == 0, result.stdout
        logs = sorted(Path(folder).iterdir())
        return [
            recording.as_input(log.read_text(), contended=number % 2)
            for number, log in enumerate(logs)
        ]


def kept(target, name):
    """A folder that outlives the test."""
    folder = cache.root() / "fuzz" / target / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def command(target):
    folder = native.built("fuzzers", "address")
    if target in PARSERS:
        return [folder / f"fuzz-{target}"]
    return [folder / "qemu-fuzz-x86_64", f"--fuzz-target={target}"]


def check_mode(target, output):
    found = re.search(r"passes on the thread: (\d+), posted writes: (\d+)", output)
    print(f"{target}: {found[0]}")
    reached = [int(count) > 0 for count in found.groups()]
    assert reached == [target in DEVICES] * 2


def fuzz(target, folder, corpus, *options):
    """Return how many inputs ran, and the edges reached at first and at last."""
    seeds = folder / "seeds"
    seeds.mkdir()
    if target not in PARSERS:
        for number, steps in enumerate(recorded(target.removesuffix(IOMMU))):
            (seeds / str(number)).write_bytes(steps[:LONGEST_DEVICE_INPUT])
        # QEMU frees memory maps late, so leaks are looked for only at the end.
        options += (f"-max_len={LONGEST_DEVICE_INPUT}", "-detect_leaks=0")
    else:
        options += ("-max_len=2048", "-len_control=0")
    if (dictionary := CHECKOUT / f"tests/fuzz/{target}.dict").exists():
        options += (f"-dict={dictionary}",)
    bios = kept(target, "bios") / "blank"
    bios.write_bytes(bytes(0x10000))
    result = subprocess.run(
        [*command(target), "-timeout=120", *options, corpus, seeds],
        cwd=kept(target, "findings"),
        env=sanitizers.environment() | os.environ | {"FUZZ_BIOS": str(bios)},
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        timeout=2 * LONG_SECONDS,
    )
    again = shlex.join([f"FUZZ_BIOS={bios}", *map(str, command(target))])
    assert result.returncode == 0, (
        f"{result.stderr[-9000:]}\n"
        f"To see it again: {again} {kept(target, 'findings')}/FILE"
    )
    if target not in PARSERS:
        check_mode(target, result.stderr)
    first = re.search(r"INITED +cov: (\d+)", result.stderr)
    last = re.search(r"#(\d+)\s+DONE +cov: (\d+)", result.stderr)
    print(f"{target}: {last[1]} inputs, from {first[1]} edges to {last[2]}")
    return int(last[1]), int(first[1]), int(last[2])


@pytest.mark.parametrize("target", TARGETS)
def test_seeded_pass(target, tmp_path):
    runs = 5000 if target in PARSERS else 500
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    ran, first, last = fuzz(target, tmp_path, corpus, "-seed=1", f"-runs={runs}")
    assert ran >= runs and last > first


@pytest.mark.long
@pytest.mark.parametrize("target", TARGETS)
def test_half_an_hour(target, tmp_path):
    corpus = kept(target, "corpus")
    ran, _, _ = fuzz(target, tmp_path, corpus, f"-max_total_time={LONG_SECONDS}")
    assert ran > len(list(corpus.iterdir()))
