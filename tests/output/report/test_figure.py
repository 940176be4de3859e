from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pytest

import wavemedoids as wm

plt.switch_backend("agg")


@pytest.mark.filterwarnings("error")
def test_plot_draws_charts_of_report(households, tmp_path):
    result = wm.cluster_curves(replace(households, labels=None), 2, by="timing", random_state=0)
    figure = result.plot()
    figure.savefig(tmp_path / "clusters.png", dpi=30)
    plt.close(figure)
    result.save(tmp_path)
    report = (tmp_path / "report.html").read_text("utf-8")
    assert len(figure.axes) == 3 + 2 * 4
    assert all(f"<b>{axes.get_title('left')}</b>" in report for axes in figure.axes)
    day = result.medoid_curves()[0].reshape(28, 48).mean(axis=0)
    np.testing.assert_allclose(figure.axes[3].lines[-1].get_ydata(), day / day.mean())
