import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import wavemedoids as wm
from tests.support.cli import run_command
from wavemedoids.exceptions import InputError, OptionError

N_METERS = 120
CLASSES = np.arange(N_METERS) % 6 // 2 % 3
IDS = np.array([f"m{row:03}" for row in range(N_METERS)])


@pytest.fixture
def curves(rng):
    values = np.tile(np.eye(3).repeat(8, axis=1), 3)[CLASSES] + 0.2 * rng.random((N_METERS, 72))
    return pd.DataFrame(values.T, pd.date_range("2024-01-01", periods=72, freq="h"), IDS)


@pytest.fixture
def customers(rng):
    heating = np.array(["gas", "heat pump", "none"])[CLASSES]
    table = {
        "name": [f"Customer {row}" for row in range(N_METERS)],
        "region": rng.choice(["north", "south"], N_METERS),
        "meter": IDS,
        "area": (80 + 15 * CLASSES + rng.normal(0, 20, N_METERS)).round(1),
        "connected": np.datetime64("2001-01-01")
        + rng.integers(7000, size=N_METERS).astype("m8[D]"),
        "heating": np.where(rng.random(N_METERS) < 0.1, "gas", heating),
    }
    frame = pd.DataFrame(table).sample(100, random_state=0).reset_index(drop=True)
    frame.loc[:4, ["area", "heating"]] = None
    return frame


def cluster(curves, metadata, **options):
    return wm.cluster_curves(curves, 3, by="profile", metadata=metadata, random_state=0, **options)


def get_columns(result):
    return {column["column"]: column for column in result.summary()["metadata"]["columns"]}


@pytest.mark.parametrize("per", [None, "day"])
def test_percentages_and_medians_match_pandas(curves, customers, per):
    result = cluster(curves, customers, per=per)
    labels = pd.DataFrame({"meter": IDS.repeat(3 if per else 1), "cluster": result.labels})
    joined, columns = labels.merge(customers), get_columns(result)
    assert list(columns)[:2] == ["heating", "area"]
    assert result.summary()["metadata"]["n_matched"] == len(joined)
    assert list(result.summary()["metadata"]["skipped"]) == ["name"]
    expected = 100 * pd.crosstab(joined["cluster"], joined["heating"], normalize="index")
    assert columns["heating"]["categories"] == list(expected)
    np.testing.assert_allclose(columns["heating"]["percentages"], expected)
    medians = joined.groupby("cluster")[["area", "connected"]].median()
    np.testing.assert_allclose(columns["area"]["medians"], medians["area"])
    assert columns["connected"]["medians"] == medians["connected"].dt.strftime("%F").tolist()
    frame = pickle.loads(pickle.dumps(result)).group_metadata().set_index("column")
    np.testing.assert_allclose(frame.loc["heating", "percent"], expected.to_numpy().ravel())


def test_strengths_match_scipy_after_correction_for_chance(curves, customers):
    result = cluster(curves, customers)
    joined = customers.dropna().join(result.to_frame(), on="meter")
    n, columns = len(joined), get_columns(result)
    chi2 = stats.chi2_contingency(pd.crosstab(joined["cluster"], joined["heating"])).statistic
    expected = (chi2 / n - 4 / (n - 1)) / (2 - 4 / (n - 1))
    assert columns["heating"]["strength"] ** 2 == pytest.approx(expected)
    h = stats.kruskal(*(areas for _, areas in joined.groupby("cluster")["area"])).statistic
    assert columns["area"]["strength"] ** 2 == pytest.approx((h - 2) / (n - 3))


@pytest.mark.parametrize(
    "write",
    [
        lambda frame, path: frame.to_csv(path / "table.csv", index=False),
        lambda frame, path: frame.to_csv(path / "table.csv", sep=";", decimal=",", index=False),
        lambda frame, path: frame.to_parquet(path / "table.parquet"),
        lambda frame, path: frame.to_excel(path / "table.xlsx", index=False),
    ],
    ids=["csv", "semicolons", "parquet", "excel"],
)
def test_command_reads_file_like_frame(curves, customers, tmp_path, write):
    write(customers, tmp_path)
    curves.to_csv(tmp_path / "curves.csv", index_label="time")
    (path,), output = tmp_path.glob("table.*"), tmp_path / "out"
    options = ["-k", 3, "--by", "profile", "--metadata", path, "-o", output]
    assert "heating" in run_command("cluster", tmp_path / "curves.csv", *options)
    expected = cluster(curves, customers.set_index("meter")).summary()["metadata"]
    assert json.loads((output / "summary.json").read_text())["metadata"] == expected
    assert pd.read_csv(output / "group_metadata.csv")["association"].is_monotonic_decreasing
    assert "heat pump" in (output / "report.html").read_text()


def test_id_column_is_found_by_its_values(rng):
    table = pd.DataFrame({"occupants": [1, 2, 1, 2, 1], "no": [5.0, 4, 3, 2, np.nan]})
    result = wm.cluster_curves(rng.random((6, 8)), 1, metadata=table)
    summary = result.summary()["metadata"]
    assert (summary["id_column"], summary["n_matched"]) == ("no", 4)
    assert result.assign(rng.random((6, 8)), metadata=table).summary()["metadata"] == summary


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["80 m²", "1,200.5 m²", "90 m²"], {}, [90]),
        (["1,200", "1,300", "900"], {"decimal": "."}, [1200]),
        (["13.02.2020", "01.03.2020", "10.01.2021"], {}, ["2020-03-01"]),
        (["02/03/2020", "01/04/2020", "10/01/2021"], {"date_order": "mdy"}, ["2020-02-03"]),
        (["Gas", "GAS", "Gas"], {}, ["Gas"]),
    ],
)
def test_cells_are_parsed_as_people_write_them(curves, tmp_path, cells, options, expected):
    path = tmp_path / "table.csv"
    pd.DataFrame({"meter": IDS[:3], "value": cells}).to_csv(path, index=False)
    column = get_columns(wm.cluster_curves(curves, 1, metadata=path, **options))["value"]
    assert (column["medians"] or column["categories"]) == expected
    if options:
        with pytest.raises(InputError, match=next(iter(options))):
            wm.cluster_curves(curves, 1, metadata=path)


def test_codes_stay_categories_and_text_stays_text(curves, tmp_path):
    rows = [f"{name},0{row % 2}000,=<b>{row % 2},{row % 40}x" for row, name in enumerate(IDS)]
    (tmp_path / "table.csv").write_text("\n".join(["id,postcode,<i>note,street", *rows]))
    result = cluster(curves, tmp_path / "table.csv")
    assert get_columns(result)["postcode"]["categories"] == ["00000", "01000"]
    assert get_columns(result)["street"]["categories"][30:] == ["(other)"]
    result.save(tmp_path / "out")
    assert "'=<b>0" in (tmp_path / "out/group_metadata.csv").read_text()
    report = (tmp_path / "out/report.html").read_text()
    assert "<i>note" not in report and "&lt;i&gt;note" in report


@pytest.mark.parametrize(
    ("metadata", "error", "message"),
    [
        ({"id": ["a", "b"], "area": [1, 2]}, OptionError, "like 'a'.* first id is 'm000'"),
        ({"id": ["m000", "m001", "m000"], "area": [1, 2, 3]}, InputError, "'m000' has two rows"),
        ({"id": ["m000"]}, InputError, "at least one other"),
        ({"id": ["m000"], "area": [1, 2]}, OptionError, "map names to columns"),
        ([1, 2], OptionError, "path or a DataFrame"),
        ("missing.csv", InputError, "missing.csv"),
    ],
)
def test_invalid_metadata_names_cause(curves, metadata, error, message):
    with pytest.raises(error, match=message):
        cluster(curves, metadata)
