"""`bench`: its runs and its charts. No test judges a speed."""

import json
from xml.etree import ElementTree

import pytest

from hfisim.bench import report, udp
from launcher import hfi_sim


def test_bare_udp():
    measured = udp.measure()
    assert measured["write-64k"] > 0
    assert 0 < measured["latency"] <= measured["latency-99"]


def test_starts(tmp_path):
    saved = tmp_path / "figures.json"
    hfi_sim("bench", "--device", "rxe", "--repeat", 1, "--starts", "--json", saved)
    runs = json.loads(saved.read_text())["runs"]
    one = {measure: subjects["rxe-stable"][0] for measure, subjects in runs.items()}
    assert one["start-share"] == one["start"] / one["cold-start"]
    assert one["exec-share"] == one["exec"] / one["cold-start"]


@pytest.mark.long
def test_charts(tmp_path):
    curves = {"hns": [50], "rxe-arm64": [5]}
    runs = {f"{kind}-at-{n}": curves for kind in report.CHARTS for n in (64, 4096)}
    report.draw(report.figures(runs, {}), tmp_path / "it's new")
    for kind in report.CHARTS:
        chart = ElementTree.parse(tmp_path / f"it's new/{kind}.svg")
        assert curves.keys() <= set(map(str.strip, chart.getroot().itertext()))


@pytest.mark.long
def test_whole_run(tmp_path):
    saved = tmp_path / "figures.json"
    options = ["--device", "irdma-gen2", "--repeat", 1, "--scale", "--json", saved]
    table = hfi_sim("bench", *options).stdout
    figures = json.loads(saved.read_text())["figures"]
    assert all(title in table for title in report.TITLES.values())
    assert figures["latency"].keys() == {"irdma-gen2", "rxe-stable", "udp"}
