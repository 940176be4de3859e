"""The commands that make the tables of paper.md and accuracy.md in docs/explanation."""

import re
from pathlib import Path

import numpy as np

from tests.support.mpi import run_python

ROOT = Path(__file__).parents[2]


def test_paper_experiment_prints_tables(rng, tmp_path):
    classes = np.repeat([1, 2], 40)
    curves = np.sin(np.outer(classes, np.arange(64))) + rng.normal(0, 0.05, (80, 64))
    np.savetxt(tmp_path / "Waves_TRAIN.tsv", np.c_[classes, curves], "%g", "\t")
    process = run_python(
        "-m", "bench.paper", tmp_path / "Waves_TRAIN.tsv", "-k2", "--seeds=2", cwd=ROOT
    )
    assert "80 curves of 64 points, 80 with a class" in process.stdout, process.stderr
    assert process.stdout.count("| 1.00 | 1.00 |") == 6
    median = re.search(r"median \| \S+ \| (\S+)% \|", process.stdout)
    assert 0 <= float(median[1]) < 20


def test_agreement_prints_our_figures_beside_published_ones(data_directory):
    methods = ["--method=pattern", "--method=shape", "--method=energy"]
    process = run_python("-m", "bench.agreement", "CBF", "--seeds=1", *methods, cwd=ROOT)
    rows = [line for line in process.stdout.splitlines() if line.startswith("| CBF")]
    rand_indices, accuracies = ([*map(float, re.findall(r"\d\.\d+", row))] for row in rows)
    pattern, shape, energy, clues_weasel, *_ = rand_indices
    assert pattern > clues_weasel == 0.786 and shape > energy + 0.1
    assert accuracies[0] > 0.99 and accuracies[1] == 0.999
