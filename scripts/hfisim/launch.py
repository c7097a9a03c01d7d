"""From options to a finished job: preparation, folders and repeats."""

import contextlib
import fcntl
import json
import shlex
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from . import VERSION, build, cache, folders, guests, outcome, steps, stock
from .cluster import Cluster
from .errors import UsageError
from .jobs import Job
from .machine import Machine, Setting, free_endpoints
from .options import Options

RUNS_KEPT = 50

Prepared = list[tuple[guests.Guest, build.Products]]


def prepare(options: Options) -> Prepared:
    """Return what each node runs."""
    nodes = options.nodes
    # Guests first: a wrong package name then fails in seconds, not minutes.
    chosen = [guests.prepare(node, options.iommu) for node in nodes]
    kinds = [(node.device.architecture, node.sanitizer) for node in nodes]
    built = {kind: build.products(*kind) for kind in set(kinds)}
    return list(zip(chosen, map(built.__getitem__, kinds), strict=True))


@contextlib.contextmanager
def output_folder(options: Options) -> Iterator[Path]:
    """No other launcher writes to it, or prunes it, while we have it."""
    if options.output:
        folder = options.output
        folder.mkdir(parents=True, exist_ok=True)
    else:
        runs = cache.root() / "runs"
        with writing_output(options, cache.root()):
            runs.mkdir(exist_ok=True)
            cache.prune(runs, RUNS_KEPT)
            stamp = time.strftime("%Y%m%d-%H%M%S-")
            folder = Path(tempfile.mkdtemp(prefix=stamp, dir=runs))
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(folders.claimed(folder.resolve(), fcntl.LOCK_NB))
        except BlockingIOError as error:
            raise UsageError(f"--output: another hfi-sim is using {folder}") from error
        with writing_output(options, folder):
            yield folder


def writing_output(
    options: Options, folder: Path
) -> contextlib.AbstractContextManager[None]:
    return folders.writing(folder, "--output" if options.output else "XDG_CACHE_HOME")


def host_versions(options: Options, products: build.Products) -> dict[str, str]:
    return {"hfi-sim": VERSION, "qemu": stock.banner(options.qemu or products.qemu)}


def _record(machines: Sequence[Machine]) -> None:
    setting = machines[0].setting
    versions: dict[str, object] = {}
    versions |= host_versions(setting.options, machines[0].products)
    for machine in machines:
        versions[machine.node.name] = machine.guest.versions
    (setting.output / "versions.json").write_text(json.dumps(versions, indent=1) + "\n")


@contextlib.contextmanager
def _machines(
    options: Options, job: Job, prepared: Prepared, seed: int, output: Path
) -> Iterator[list[Machine]]:
    with folders.temporary() as runtime:
        endpoints = free_endpoints(len(options.nodes) * options.adapters)
        setting = Setting(options, job, seed, runtime, output, endpoints)
        yield [
            Machine(setting, node, *parts)
            for node, parts in zip(options.nodes, prepared, strict=True)
        ]


def _run_once(machines: Sequence[Machine]) -> None:
    setting = machines[0].setting
    output = setting.output
    # An earlier run's would pass for this one's, if this one is cut short.
    for path in [output / outcome.FILE_NAME, *output.glob("node*.counters.json")]:
        path.unlink(missing_ok=True)
    steps.say(f"booting {', '.join(each.node.name for each in machines)}")
    setting.stage([machine.products for machine in machines])
    for machine in machines:
        machine.stage_modules()
    _record(machines)

    result = Cluster(machines).run()
    for note in result.notes:
        steps.say_once(note)
    if not result.failures:
        folders.require_room(output)
    result.save(output)
    if not result.failures:
        return
    if result.error is UsageError:
        raise UsageError(result.failures[0].summary)
    where = f"Consoles, logs and counters are in {output}"
    raise result.error("\n".join([*result.explanation(), where]))


def run(options: Options, job: Job) -> None:
    prepared = prepare(options)
    if options.dry_run:
        output = options.output or Path()
        with _machines(options, job, prepared, options.seed, output) as machines:
            for machine in machines:
                print(shlex.join(machine.command(boot=1)))
        return
    with output_folder(options) as output:
        for turn in range(options.repeat):
            seed = options.seed + turn
            if options.repeat > 1:
                steps.say(f"run {turn + 1} of {options.repeat}: --seed {seed}")
            with _machines(options, job, prepared, seed, output) as machines:
                _run_once(machines)
    if options.pcap:
        steps.say(f"the captures are in {output}")
