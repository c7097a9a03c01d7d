"""`bench`: its arithmetic and its table."""

import math

import pytest

from hfisim.bench import command, report
from hfisim.cli import usage
from launcher import hfi_sim

RUNS = {
    "write-64k": {"hns": [900, 300, 600], "rxe-arm64": [10, 12, 14], "udp": [1200]},
    "bandwidth-at-64": {"hns": [1], "rxe-arm64": [0.1]},
    "bandwidth-at-4096": {"hns": [50], "rxe-arm64": [5]},
    "latency-at-64": {"hns": [20], "rxe-arm64": [900]},
    "latency-at-4096": {"hns": [25], "rxe-arm64": [950]},
}


FIGURES = report.figures(RUNS, {"hns": "rxe-arm64"})


def test_ratios_are_of_medians():
    assert FIGURES["write-64k"]["hns"] == {
        "median": 600,
        "min": 300,
        "max": 900,
        "of-rxe": 50,
        "of-udp": 0.5,
    }
    assert "of-udp" not in FIGURES["write-64k"]["rxe-arm64"]


def test_table():
    assert [line.split() for line in report.table(FIGURES)][2:] == [
        ["hns", "600", "300", "900", "50", "0.5"],
        ["rxe-arm64", "12", "10", "14"],
        ["udp", "1200", "1200", "1200"],
    ]


def test_a_missing_figure_is_named(monkeypatch, capsys):
    runs = [("hns", {"latency": math.nan}), ("hns", {"latency": 20})]
    monkeypatch.setattr(command, "_subjects", lambda _: ([], {}))
    monkeypatch.setattr(command, "_measure", lambda *_: runs)
    command.run(usage.parsers()[0].parse_args(["bench"]))
    table, said = capsys.readouterr()
    assert table.split()[-4:] == ["hns", "20", "20", "20"]
    assert said.count("hns: this run gave no figure for latency") == 1


@pytest.mark.parametrize(
    "line, words",
    [
        ("--device mlx5", "'mlx5' is not one of"),
        ("--repeat 0", "--repeat"),
        ("--json absent/figures.json", "absent/figures.json"),
    ],
)
def test_bad_usage(line, words):
    assert words in hfi_sim("bench", *line.split(), status=2).stderr
