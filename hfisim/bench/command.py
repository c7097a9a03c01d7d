"""The command's options, and the order of its runs."""

import argparse
import dataclasses
import json
import math
import os
from collections import defaultdict
from collections.abc import Iterator

from .. import folders, options, steps
from ..adapters import DEVICES, MODELS
from ..errors import UsageError
from ..images import preparation
from . import report, starts, udp
from .subjects import Subject


def _subjects(arguments: argparse.Namespace) -> tuple[list[Subject], dict[str, str]]:
    """Each device, followed by Soft-RoCE in the same guest."""
    given = {flag: options.given(arguments, flag) for flag in options.BENCH_FLAGS}
    passed = [f"{flag}={value}" for flag, value in given.items() if value]
    subjects: dict[str, Subject] = {}
    baselines = {}
    for name in ",".join(arguments.device or MODELS).split(","):
        device = DEVICES[options.choice("--device", name, DEVICES)]
        subject = Subject(device, arguments.guest or device.guest, passed)
        rxe = dataclasses.replace(DEVICES["rxe"], architecture=device.architecture)
        baseline = dataclasses.replace(subject, device=rxe)
        subjects |= {subject.name: subject, baseline.name: baseline}
        if device.qemu_type:
            baselines[subject.name] = baseline.name
    return list(subjects.values()), baselines


def _measure(
    subjects: list[Subject], rounds: int, arguments: argparse.Namespace
) -> Iterator[tuple[str, dict[str, float]]]:
    for turn in range(rounds):
        for subject in subjects:
            steps.say(f"round {turn + 1} of {rounds}: {subject.name}")
            yield subject.name, starts.measure(subject)
            if not arguments.starts:
                yield subject.name, subject.headline()
        if not arguments.starts:
            yield report.UDP, udp.measure()
    for subject in subjects:
        if arguments.scale:
            steps.say(f"scale: {subject.name}")
            if subject.device.qemu_type:
                yield subject.name, starts.many_nodes(subject)
            if not arguments.starts:
                yield subject.name, subject.scale()
        if arguments.charts:
            steps.say(f"sizes: {subject.name}")
            yield subject.name, subject.sweep()


def run(arguments: argparse.Namespace) -> None:
    rounds = options.number("--repeat", arguments.repeat, 1, 1000)
    subjects, baselines = _subjects(arguments)
    if arguments.json:
        # A path that cannot be written should not wait for the end to say so.
        try:
            arguments.json.touch()
        except OSError as error:
            raise UsageError(f"--json {arguments.json}: {error.strerror}") from error
    versions = {}
    for subject, chosen in [(each, options.parse(each.options)) for each in subjects]:
        guest, products = preparation.prepare(chosen)[0]
        versions[subject.name] = (
            preparation.host_versions(chosen, products) | guest.versions
        )

    runs: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    try:
        for name, results in _measure(subjects, rounds, arguments):
            for measure, value in results.items():
                if math.isfinite(value):
                    runs[measure][name].append(value)
                else:
                    steps.say(f"{name}: this run gave no figure for {measure}")
    finally:
        # A late failure, or Ctrl-C, should not cost the figures before it.
        figures = report.figures(runs, baselines)
        print(*report.table(figures), sep="\n")
        if arguments.json:
            saved = {
                "cores": len(os.sched_getaffinity(0)),
                "versions": versions,
                "baselines": baselines,
                "figures": figures,
                "runs": runs,
            }
            with folders.writing(arguments.json.parent, "--json"):
                arguments.json.write_text(json.dumps(saved, indent=1) + "\n")
    if arguments.charts:
        report.draw(figures, arguments.charts)
        listing = json.dumps(versions, indent=1) + "\n"
        (arguments.charts / "versions.json").write_text(listing)
