import pytest

from wavemedoids.output.report import html


@pytest.fixture
def get_report_data(tmp_path, monkeypatch):
    """Return a function that saves a result, and returns the data that its report received."""

    def save_and_capture(result):
        captured = []
        with monkeypatch.context() as patch:
            patch.setattr(html, "render_report", lambda data: captured.append(data) or "")
            result.save(tmp_path)
        return captured[0]

    return save_and_capture
