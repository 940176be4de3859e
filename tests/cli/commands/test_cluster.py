import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wavemedoids as wm
from tests.support.cli import run_command_line


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("", {"random_state": 0}),
        ("--by shape --window 0.2 --seed 4", {"by": "shape", "window": 0.2, "random_state": 4}),
        (
            "--wavelet haar --metric cosine",
            {"wavelet": "haar", "metric": "cosine", "random_state": 0},
        ),
        (
            "--method subsample --subsample-size 20 --merge median --no-refine",
            {
                "method": "subsample",
                "subsample_size": 20,
                "merge": "median",
                "refine": False,
                "random_state": 0,
            },
        ),
    ],
)
def test_cluster_and_assign_match_cluster_curves(curves, flags, keywords):
    output = run_command_line(f"cluster curves.npy -k 4 -o out {flags}")
    expected = wm.cluster_curves(curves, 4, **keywords)
    np.testing.assert_array_equal(pd.read_csv("out/labels.csv")["cluster"], expected.labels)
    summary = json.loads(Path("out/summary.json").read_text())
    assert summary["distortion"] == expected.distortion
    assert summary["seed"] == keywords["random_state"]
    assert output.startswith("Read 60 curves of 32 points from curves.npy")
    assert re.search(rf"\n +3 +{expected.sizes[3]} .* {expected.medoids[3]}\n", output)
    run_command_line("assign out curves.npy -o assigned")
    fitted, assigned = (
        pd.read_csv(f"{name}/labels.csv", dtype=str) for name in ("out", "assigned")
    )
    pd.testing.assert_frame_equal(assigned[fitted.columns], fitted)


def test_cluster_escapes_control_characters_in_ids(curves):
    ids = [f"\x1b[2Jhome{row}" for row in range(60)]
    pd.DataFrame(curves, ids).to_csv("a.csv", index_label="id")
    assert "\\x1b[2Jhome" in run_command_line("cluster a.csv -k 2 -o out")


def test_cluster_omits_undefined_scores(curves):
    output = run_command_line("cluster curves.npy -k 1..3 -o out")
    assert not re.search(r"\b(nan|None)\b", output + Path("out/report.html").read_text("utf-8"))


def test_assign_flag_overrides_stored_option_even_at_default_value(curves):
    run_command_line("cluster curves.npy -k 2 --max-missing 0 -o out")
    curves[0, 5] = np.nan
    np.save("gap.npy", curves)
    assert "set aside: 1" in run_command_line("assign out gap.npy -o stored")
    assert "set aside" not in run_command_line("assign out gap.npy --max-missing 0.25 -o explicit")
