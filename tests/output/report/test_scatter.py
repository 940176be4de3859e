import re

import numpy as np
import pytest
from sklearn.decomposition import PCA

import wavemedoids as wm
from tests.support.patterns import simulate_waveforms
from wavemedoids.output.report.charts import get_cluster_color


def read_scatter_points(result, directory):
    """Return the (x, y) percentages of each color's dots, and the report."""
    result.save(directory)
    report = (directory / "report.html").read_text()
    points = {
        color: np.array(re.findall(r'cx="(.*?)%" cy="(.*?)%"', circles), float)
        for color, circles in re.findall(r'<g fill="(#\w+)" fill-opacity.*?>(.*?)</g>', report)
    }
    return points, report


def test_scatter_shows_first_two_principal_components(rng, tmp_path):
    curves = rng.normal(size=(80, 6)) * [9, 4, 1, 1, 1, 1] + 20
    result = wm.cluster_curves(curves, 3, by="raw", random_state=0)
    points, report = read_scatter_points(result, tmp_path)
    pca = PCA(2).fit(curves)
    assert f"{pca.explained_variance_ratio_.sum():.1%} of the features' variance" in report
    actual = np.vstack([points[get_cluster_color(cluster)] for cluster in range(3)])
    expected = pca.transform(curves)[np.argsort(result.labels, kind="stable")]
    assert (np.abs(np.corrcoef(actual.T, expected.T).diagonal(2)) > 0.999).all()


@pytest.mark.parametrize("n_clusters", [1, 3, 5])
def test_scatter_shows_bounded_sample_of_embedding(rng, tmp_path, n_clusters):
    curves, _ = simulate_waveforms(rng, 1200, 32)
    result = wm.cluster_curves(curves, n_clusters, by="pattern", random_state=0)
    points, report = read_scatter_points(result, tmp_path)
    assert "Diffusion embedding" in report
    assert list(points) == [get_cluster_color(cluster) for cluster in range(n_clusters)]
    assert 500 <= sum(map(len, points.values())) <= 1000


@pytest.mark.parametrize("curves", [[[1, 2]], [[1, 2], [1, 2]], [[0, 1e-150], [0, 3e-150]]])
def test_scatter_of_degenerate_features_is_finite(curves, tmp_path):
    points, _ = read_scatter_points(wm.cluster_curves(curves, 1), tmp_path)
    assert np.isfinite(points[get_cluster_color(0)]).all()
