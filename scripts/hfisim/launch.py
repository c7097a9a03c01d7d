"""From options to a finished job: preparation, folders and repeats."""

import contextlib
import json
import shlex
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from . import VERSION, build, cache, folders, guests, steps, stock
from .cluster import Cluster
from .jobs import Job
from .machine import Machine, Setting, free_endpoints
from .options import Options

RUNS_KEPT = 50


def prepare(options: Options) -> list[tuple[guests.Guest, build.Products]]:
    """Return what each node runs."""
    nodes = options.nodes
    # Guests first: a wrong package name then fails in seconds, not minutes.
    chosen = [guests.prepare(node, options.iommu) for node in nodes]
    kinds = [(node.device.architecture, node.sanitizer) for node in nodes]
    built = {kind: build.products(*kind) for kind in set(kinds)}
    return list(zip(chosen, map(built.__getitem__, kinds), strict=True))


def output_folder(options: Options) -> Path:
    if options.output:
        options.output.mkdir(parents=True, exist_ok=True)
        return options.output
    runs = cache.root() / "runs"
    with writing_output(options, cache.root()):
        runs.mkdir(exist_ok=True)
        cache.prune(runs, RUNS_KEPT)
        return Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=runs))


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


def run(options: Options, job: Job) -> None:
    prepared = prepare(options)
    output = output_folder(options)
    for turn in range(options.repeat):
        with folders.temporary() as runtime, writing_output(options, output):
            setting = Setting(
                options=options,
                job=job,
                seed=options.seed + turn,
                runtime=runtime,
                output=output,
                endpoints=free_endpoints(len(options.nodes) * options.adapters),
            )
            machines = [
                Machine(setting, node, *parts)
                for node, parts in zip(options.nodes, prepared, strict=True)
            ]
            if options.dry_run:
                for machine in machines:
                    print(shlex.join(machine.command(boot=1)))
                return
            if options.repeat > 1:
                steps.say(f"run {turn + 1} of {options.repeat}: --seed {setting.seed}")
            steps.say(f"booting {', '.join(node.name for node in options.nodes)}")
            setting.stage([machine.products for machine in machines])
            for machine in machines:
                machine.stage_modules()
            _record(machines)
            Cluster(machines).run()
            folders.require_room(output)
    if options.pcap:
        steps.say(f"the captures are in {output}")
