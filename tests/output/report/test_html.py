import re
import shutil
from datetime import datetime, timedelta
from html.parser import HTMLParser

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import wavemedoids as wm
from wavemedoids.data import TimeGrid
from wavemedoids.output.report import html


class ParsedReport(HTMLParser):
    def __init__(self, result, directory):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        result.save(directory)
        self.source = (directory / "report.html").read_text("utf-8")
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def test_report_is_complete_and_self_contained(households, tmp_path):
    result = wm.cluster_curves(households, range(2, 6), by="timing", random_state=0)
    report = ParsedReport(result, tmp_path)
    for title in ("Mean day", "Mean week", "Energy by time scale"):
        assert report.text.count(title) == result.n_clusters
    listed_rows = [*result.medoids, *result.set_aside, np.nanargmax(result.distances)]
    for text in (*result.ids[listed_rows], "night storage", "of the total", result.choice.reason):
        assert text in report.text
    assert not report.tags & {"script", "link", "img"} and not report.attributes & {"src", "href"}
    assert "url(" not in report.source


def test_report_escapes_input_text(rng, tmp_path):
    markup = '"><script onload=x>{{ 1 }}</script>&amp;'
    names = np.array([f"{markup}{row}" for row in range(30)])
    values = rng.random((30, 16))
    values[0], values[1] = 0, values[1] * 1000
    for by in ("energy", "rhythm"):
        curves = wm.Curves(values, names, names, description=markup)
        report = ParsedReport(wm.cluster_curves(curves, 2, by=by), tmp_path)
        assert "script" not in report.tags and "onload" not in report.attributes
        assert report.text.count(markup) > 30


def test_report_and_groups_csv_cover_each_channel(households, tmp_path):
    values = np.nan_to_num(households.values[:20])
    channels = ("import", "<export>")
    curves = wm.Curves(
        np.stack([values, 2 * values], 1), grid=households.grid, unit="kW", channels=channels
    )
    result = wm.cluster_curves(curves, 2, by="raw")
    report = ParsedReport(result, tmp_path)
    assert report.text.count("Mean week kW") == 4 and "<h4>&lt;export&gt;</h4>" in report.source
    peaks = result.group_table()["peak_kW"].unstack()
    np.testing.assert_allclose(peaks["<export>"], 2 * peaks["import"], rtol=1e-6)
    profiles = result.typical_profiles()[0]
    np.testing.assert_allclose(profiles["<export>"], 2 * profiles["import"], rtol=1e-6)


def test_report_size_is_independent_of_n_curves(rng, tmp_path):
    small, large = (
        ParsedReport(wm.cluster_curves(rng.random((n_curves, 24), "f4"), 3, n_init=1), tmp_path)
        for n_curves in (1000, 200_000)
    )
    assert len(large.source) < 1.05 * len(small.source)


@given(
    n_curves=st.sampled_from([1, 2, 9]),
    n_points=st.sampled_from([2, 3, 7, 48, 100, 337, 2500]),
    seconds=st.sampled_from([None, 1, 420, 1800, 21_600, 86_400, 31 * 86_400]),
    has_dates=st.booleans(),
    scale=st.sampled_from([1e-200, 1e-6, 1, -3, 1e12, 1e200]),
    offset=st.sampled_from([0, -0.5, 1e9]),
    by=st.sampled_from(["energy", "rhythm", "timing", "raw"]),
)
def test_report_renders_any_grid_and_magnitude(
    tmp_path, n_curves, n_points, seconds, has_dates, scale, offset, by
):
    values = (np.random.default_rng(0).random((n_curves, n_points)) + offset) * scale
    grid = seconds and TimeGrid(
        datetime(2023, 12, 30, 5, 30), timedelta(seconds=seconds), has_dates
    )
    report = ParsedReport(wm.cluster_curves(wm.Curves(values, grid=grid), 1, by=by), tmp_path)
    assert not re.search(r"\b(nan|inf|None)\b", report.source) and len(report.source) < 150_000


def test_report_limits_number_of_profiles(rng, tmp_path):
    report = ParsedReport(wm.cluster_curves(rng.random((200, 8)), 70, n_init=1), tmp_path)
    assert report.text.count("Energy by time scale") == 60 and "all 70" in report.text


def test_report_omits_fraction_of_total_for_standardized_curves(rng, tmp_path):
    result = wm.cluster_curves(rng.normal(size=(30, 16)), 2)
    assert "of the total" not in ParsedReport(result, tmp_path).text
    assert result.summary()["groups"][0]["share_of_total"] is None


def test_report_includes_new_section_file_in_name_order(rng, tmp_path, monkeypatch):
    templates = shutil.copytree(html.TEMPLATE_DIRECTORY, tmp_path / "templates")
    section = "New: {{ summary.n_curves }} {{ macros.draw_cluster_label(1) }}"
    (templates / "sections/15-new.html").write_text(section)
    monkeypatch.setattr(html, "TEMPLATE_DIRECTORY", templates)
    text = ParsedReport(wm.cluster_curves(rng.random((30, 16)), 2), tmp_path / "out").text
    assert (
        text.index("Share of the total")
        < text.index("New: 30 Cluster 1")
        < text.index("The clusters")
    )
