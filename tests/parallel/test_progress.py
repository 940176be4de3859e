import contextvars
import time

from wavemedoids.parallel import progress
from wavemedoids.parallel.progress import is_progress_enabled, track_progress
from wavemedoids.parallel.timing import StageTimer


def test_progress_without_terminal_writes_estimates_of_outer_stage(monkeypatch, capsys):
    clock = [0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: clock[0])

    def run_stage():
        is_progress_enabled.set(True)
        with track_progress("Labeling", 100) as update_progress:
            for clock[0] in range(1, 21):
                update_progress(1)
                with track_progress("Nested", 1) as update_nested:
                    update_nested(1)
        return is_progress_enabled.get()

    assert contextvars.copy_context().run(run_stage)
    assert capsys.readouterr().err.splitlines() == [
        "Labeling: 5%, 0:00:05 elapsed, about 0:01:35 left",
        "Labeling: 10%, 0:00:10 elapsed, about 0:01:30 left",
        "Labeling: 20%, 0:00:20 elapsed, about 0:01:20 left",
    ]


def test_nested_stage_pauses_the_enclosing_one(monkeypatch):
    clock, timer = [0], StageTimer()
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    with timer.measure_stage("outer"):
        clock[0] += 1
        with timer.measure_stage("inner"):
            clock[0] += 10
        clock[0] += 2
    clock[0] += 100
    assert timer.get_seconds() == {"outer": 3, "inner": 10}
