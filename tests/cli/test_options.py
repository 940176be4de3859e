import json
from pathlib import Path

import pytest

from tests.support.cli import get_patched_arguments
from tests.support.mpi import run_python
from wavemedoids.cli.main import load_command
from wavemedoids.readers.options import KEYWORDS

REGISTER_METRIC_AND_RECIPE = """
from dataclasses import replace
from wavemedoids.distances import METRICS, Metric
from wavemedoids.features import RECIPES

class SumMetric(Metric):
    '''Metric_summary.'''
    name = "sum"
    def compute_block(self, X, Y, out):
        out[:] = abs(X.sum(axis=1)[:, None] - Y.sum(axis=1))

METRICS["sum"] = SumMetric
RECIPES["copy"] = replace(RECIPES["raw"], by="copy", description="recipe_summary")
"""


def test_registered_metric_and_recipe_become_choices(curves):
    command = [*get_patched_arguments(REGISTER_METRIC_AND_RECIPE), "cluster"]
    help_text = " ".join(run_python(*command, "--help").stdout.split())
    assert "sum: Metric_summary." in help_text and "copy: recipe_summary" in help_text
    process = run_python(*command, "curves.npy", "-k", 2, "-o", "out", "--by=copy", "--metric=sum")
    assert process.returncode == 0, process.stderr
    options = json.loads(Path("out/summary.json").read_text())["options"]
    assert (options["by"], options["metric"]) == ("copy", "sum")


@pytest.mark.parametrize("name", ["cluster", "assign", "features", "classify", "check", "convert"])
def test_each_read_keyword_has_flag(name):
    assert {parameter.name for parameter in load_command(name).params} >= KEYWORDS
