"""Medians, spread and ratios: as a table, as JSON and as charts."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from .. import steps
from ..images import host

UDP = "udp"
TITLES = {
    "write-64k": "ib_write_bw, 64 KiB (MiB/s)",
    "read-64k": "ib_read_bw, 64 KiB (MiB/s)",
    "send-64k": "ib_send_bw, 64 KiB (MiB/s)",
    "write-1m": "ib_write_bw, 1 MiB (MiB/s)",
    "write-rate": "ib_write_bw, 64 bytes (thousands of messages a second)",
    "latency": "ib_send_lat, 64 bytes, typical (us)",
    "latency-99": "ib_send_lat, 64 bytes, 99th percentile (us)",
    "start": "a warm 'run -- true' (s)",
    "cold-start": "the same with --cold (s)",
    "start-share": "the warm one, as a share of the cold",
    "exec": "'exec -- true' (s)",
    "exec-share": "that, as a share of the cold run",
    "many-nodes": "16 nodes that are up, with their launcher (MiB)",
    "many-qps": "1,000 QPs, as a share of 16",
    "two-senders": "two senders together, as a share of one",
    "fairness": "the slower of them, as a share of half the total",
    "idle-cpu": "an idle device's thread (% of a core)",
    "idle-memory": "an idle QEMU, without guest RAM and code (MiB)",
    "qps-memory": "more with 1,000 QPs (MiB)",
    "kept-memory": "more once they are destroyed (MiB)",
}
CHARTS = {"bandwidth": "ib_write_bw (MiB/s)", "latency": "ib_send_lat, typical (us)"}

# By measure, and then by subject.
Runs = Mapping[str, Mapping[str, Sequence[float]]]
Figures = dict[str, dict[str, dict[str, float]]]


def figures(runs: Runs, baselines: Mapping[str, str]) -> Figures:
    result: Figures = {}
    for measure, subjects in runs.items():
        medians = {name: statistics.median(values) for name, values in subjects.items()}
        result[measure] = {}
        for name, values in subjects.items():
            row = {"median": medians[name], "min": min(values), "max": max(values)}
            for key, other in (("of-rxe", baselines.get(name)), ("of-udp", UDP)):
                if name in baselines and other and medians.get(other):
                    row[key] = medians[name] / medians[other]
            result[measure][name] = row
    return result


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


def table(all_figures: Figures) -> Iterator[str]:
    columns = ("median", "min", "max", "of-rxe", "of-udp")
    yield " " * 14 + "".join(f"{column:>10}" for column in columns)
    for measure in filter(all_figures.__contains__, TITLES):
        yield TITLES[measure]
        for name, row in all_figures[measure].items():
            cells = "".join(f"{_number(row.get(column)):>10}" for column in columns)
            yield f"  {name:12}{cells}".rstrip()


def _plot(all_figures: Figures, kind: str) -> Iterator[str]:
    curves: dict[str, list[str]] = {}
    for measure, subjects in all_figures.items():
        if (size := measure.removeprefix(f"{kind}-at-")) != measure:
            for name, row in subjects.items():
                curves.setdefault(name, []).append(f"{size} {row['median']}")
    yield "set terminal svg size 720,400 background 'white' noenhanced"
    yield f"set output '{kind}.svg'; set ylabel '{CHARTS[kind]}'"
    yield "set xlabel 'message size'; set format x '%.0b %BB'; set xtics 64, 4"
    yield "set logscale x 2; set logscale y; set grid; set key outside"
    yield "plot " + ", ".join(
        f"'-' with linespoints dashtype {1 + name.startswith('rxe')} title '{name}'"
        for name in curves
    )
    for points in curves.values():
        yield from (*points, "e")


def draw(all_figures: Figures, folder: Path) -> None:
    host.require(["gnuplot-nox"])
    folder.mkdir(parents=True, exist_ok=True)
    with steps.step(f"drawing the charts in {folder}") as step:
        for kind in CHARTS:
            step.run(
                ["gnuplot"],
                cwd=folder,
                stdin="\n".join(_plot(all_figures, kind)) + "\n",
            )
