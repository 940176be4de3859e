import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.cli import run_command_line

TUTORIAL = Path(__file__).parents[2] / "docs/tutorial.md"


def find_words(text):
    return set(re.findall("[a-z]+", text))


def test_tutorial_runs_as_written(monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    output, namespace = "", {}
    for language, block in re.findall(r"```(\w+)\n(.*?)```", TUTORIAL.read_text(), re.DOTALL):
        if language == "sh":
            lines = block.replace("\\\n", "").splitlines()
            output = "".join(run_command_line(line.removeprefix("wavemedoids ")) for line in lines)
        elif language == "py":
            exec(block, namespace)
        else:  # Quoted output, whose numbers may differ between processors.
            assert find_words(block) <= find_words(output)
    february, march = (
        pd.read_csv(f"{name}/labels.csv")["cluster"] for name in ("clusters", "march")
    )
    assert (february == march).mean() > 0.9
    np.testing.assert_array_equal(namespace["march"].labels, march)
    fractions = pd.read_csv("day-types/meters.csv").filter(like="share")
    assert fractions.sum(axis=1).median() == pytest.approx(1)
