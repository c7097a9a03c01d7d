"""From options to a finished job: preparation, folders and repeats."""

import json
import shlex
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from . import VERSION, build, cache, guests, host, steps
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
    architectures = [node.device.architecture for node in nodes]
    built = {each: build.products(each) for each in set(architectures)}
    return list(zip(chosen, map(built.__getitem__, architectures), strict=True))


def output_folder(options: Options) -> Path:
    if options.output:
        options.output.mkdir(parents=True, exist_ok=True)
        return options.output
    runs = cache.root() / "runs"
    runs.mkdir(exist_ok=True)
    cache.prune(runs, RUNS_KEPT)
    return Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=runs))


def host_versions(options: Options, products: build.Products) -> dict[str, str]:
    banner = host.output([options.qemu or products.qemu, "--version"])
    return {"hfi-sim": VERSION, "qemu": banner.partition("\n")[0]}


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
        with tempfile.TemporaryDirectory(prefix="hfi-sim-") as runtime:
            setting = Setting(
                options=options,
                job=job,
                seed=options.seed + turn,
                runtime=Path(runtime),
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
    if options.pcap:
        steps.say(f"the captures are in {output}")
