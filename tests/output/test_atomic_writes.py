"""Every kind of output under a failure, and under a kill, at each file-system call in turn."""

import errno
import itertools
import json
import os
import shutil
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import wavemedoids as wm
from tests.support.cli import run_command_line
from tests.support.mpi import run_python
from wavemedoids.data import Curves
from wavemedoids.output.artifacts import ARTIFACTS
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.readers import ReadOptions, open_curves
from wavemedoids.readers.formats.npy import write_converted_curves
from wavemedoids.utils.atomic import stage_files
from wavemedoids.utils.journal import recover_directory

MODIFYING_CALLS = {"open", "write", "truncate", "mkdir", "rename", "replace", "unlink", "rmdir"}
MODIFYING_CALLS |= {"chmod", "chown", "utime"}
FILE_SYSTEM_CALLS = MODIFYING_CALLS | {
    "stat",
    "lstat",
    "fstat",
    "listdir",
    "scandir",
    "flock",
    "read",
}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["result", "model", "conversion"])
def writers(request, rng, monkeypatch):
    """Return two functions that write different outputs of one kind into a directory."""
    inputs = [
        Curves(rng.random((4, 4)), ids=np.array(list("abcd"))),
        Curves(rng.random((3, 4)), labels=np.array(list("xyz"))),
    ]
    if request.param == "conversion":
        sources = [open_curves(curves, ReadOptions(), ExecutionContext()) for curves in inputs]
        return [
            lambda d, source=source: write_converted_curves(source, d / "c.npy")
            for source in sources
        ]
    results = [wm.cluster_curves(curves, 2, random_state=0) for curves in inputs]
    if request.param == "model":
        return [lambda d, result=result: result.model.save(d / "model.json") for result in results]
    for name in ARTIFACTS.keys() - {"labels.csv", "model.json"}:  # Fewer files keep it quick.
        monkeypatch.setitem(ARTIFACTS, name, lambda analysis: None)
    return [result.save for result in results]


@contextmanager
def intercept_calls(names, callback):
    """Call `callback` before each system call in `names`. Its exception becomes the call's."""

    def profile(frame, event, function):
        if event == "c_call" and function.__name__ in names:
            module = function.__module__ or type(function.__self__).__module__
            if module in ("posix", "fcntl", "_io"):
                callback()

    sys.setprofile(profile)
    try:
        yield
    finally:
        sys.setprofile(None)


def read_files(directory):
    """Return the content of the files that are not hidden, without the timings of a summary."""
    files = {path.name: path.read_bytes() for path in directory.glob("[!.]*")}
    if "summary.json" in files:
        files["summary.json"] = json.loads(files["summary.json"])["distortion"]
    return files


def prepare_outputs(writers, has_earlier_output):
    """Return the earlier and the new files, and leave the earlier ones in template/out."""
    Path("template").mkdir()
    writers[0](Path("template/out" if has_earlier_output else "unused"))
    writers[1](Path("expected"))
    return read_files(Path("template/out")), read_files(Path("expected"))


def assert_rerun_succeeds(write, parent, expected):
    write(parent / "out")
    assert read_files(parent / "out") == expected and not list(parent.rglob(".*"))


@pytest.mark.parametrize("has_earlier_output", [True, False])
def test_failure_at_each_call_keeps_complete_output(writers, has_earlier_output):
    earlier, expected = prepare_outputs(writers, has_earlier_output)
    for failing_index in itertools.count():
        parent, counter = (
            shutil.copytree("template", Path(f"run{failing_index}")),
            itertools.count(),
        )

        def fail_once(counter=counter, failing_index=failing_index):
            if next(counter) == failing_index:
                raise OSError(errno.ENOSPC, "No space left on device")

        try:
            with intercept_calls(FILE_SYSTEM_CALLS, fail_once):
                writers[1](parent / "out")
        except (OSError, wm.OutputError) as error:
            assert str(parent) in str(error) and ".wavemedoids" not in str(error)
            assert read_files(parent / "out") == earlier
        else:
            assert read_files(parent / "out") == expected
        assert_rerun_succeeds(writers[1], parent, expected)
        if next(counter) <= failing_index:
            break
    assert failing_index > 20


@pytest.mark.parametrize("has_earlier_output", [True, False])
def test_kill_at_each_call_is_recovered(writers, has_earlier_output):
    """A copy of the tree holds what a kill at that moment would leave, without the locks."""
    earlier, expected = prepare_outputs(writers, has_earlier_output)
    copies = []

    def copy_tree(source):
        copies.append(shutil.copytree(source, Path(f"killed{len(copies)}")))

    with intercept_calls(MODIFYING_CALLS, lambda: copy_tree("template")):
        writers[1](Path("template/out"))
    n_first_kills = len(copies)
    for index, parent in enumerate(copies):  # It grows by the kills during a recovery.
        with intercept_calls(
            {"rename"} if index < n_first_kills else (), lambda p=parent: copy_tree(p)
        ):
            recover_directory(parent / "out")
        assert read_files(parent / "out") in (earlier, expected)
        assert_rerun_succeeds(writers[1], parent, expected)


def test_replaced_files_keep_permissions(writers):
    writers[0](Path("out"))
    for path in Path("out").iterdir():
        path.chmod(0o600)
    writers[1](Path("out"))
    assert {stat.S_IMODE(path.stat().st_mode) for path in Path("out").iterdir()} == {0o600}


def test_concurrent_writers_do_not_mix_files():
    names = ["first", "second", "third"]

    def write_files(index):
        with stage_files(Path(f"out{index // 8}"), names) as staging:
            for name in names:
                staging.write_text(name, str(index))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write_files, range(160)))
    for directory in Path().iterdir():
        assert sorted(os.listdir(directory)) == names
        assert len(set(read_files(directory).values())) == 1


@pytest.mark.parametrize(
    "line",
    [
        "cluster curves.npy -k 2 --labels out/labels.csv --label-column cluster -o out",
        "cluster out/medoids.csv -k 2 -o out",
        "cluster out/med*.csv -k 2 -o link",
        "assign out curves.npy --labels new/labels.csv --label-column cluster -o new",
        "features out/medoids.csv -o link/medoids.csv",
        "convert curves.npy -o curves.npy",
    ],
)
def test_command_does_not_replace_input(rng, line):
    np.save("curves.npy", rng.random((9, 8)))
    run_command_line("cluster curves.npy -k 3 -o out")
    run_command_line("assign out curves.npy -o new")
    Path("link").symlink_to("out")
    with pytest.raises(wm.OutputError, match="is an input"):
        run_command_line(line)


def test_save_does_not_replace_input_or_special_file(rng):
    wm.cluster_curves(rng.random((9, 8)), 3).save("out")
    result = wm.cluster_curves("out/medoids.csv", 2)
    for save, path in ((result.save, "out"), (result.model.save, "out/medoids.csv")):
        with pytest.raises(wm.OutputError, match=r"medoids\.csv is an input"):
            save(path)
    os.mkfifo("pipe")
    with pytest.raises(wm.OutputError, match="not a regular file"):
        result.model.save("pipe")


def test_convert_keeps_foreign_sidecar_files(rng):
    np.save("curves.npy", rng.random((9, 8)))
    Path("c.npy.labels").write_text("foreign")
    for _ in range(2):
        run_command_line("convert curves.npy -o c.npy")
    Path("c.npy.json").write_text('{"format": "foreign"}')
    with pytest.raises(wm.OutputError, match=r"c\.npy\.json is not part of an earlier conversion"):
        run_command_line("convert curves.npy -o c.npy")
    assert Path("c.npy.labels").read_text() == "foreign"


@pytest.mark.parametrize("line", ["check {}", "check a.csv -o {}", "demo {}", "assign {} a -o b"])
def test_errors_escape_control_characters(line):
    process = run_python("-m", "wavemedoids", *line.format("a\x1b]0;title\x07.csv").split())
    assert process.returncode and not {"\x1b", "\x07"} & set(process.stderr)


def test_readers_recover_after_real_kill(rng):
    np.save("old.npy", rng.random((9, 8)))
    np.save("new.npy", rng.random((7, 8)))
    run_command_line("cluster old.npy -k 3 -o out")
    run_command_line("convert old.npy -o c.npy")
    script = """if True:
        import os, signal, sys
        from wavemedoids.cli.main import main
        sys.addaudithook(lambda event, arguments: event == "os.rename"
            and "/new/" in str(arguments[0]) and os.kill(os.getpid(), signal.SIGKILL))
        main()
    """
    for line in ("cluster new.npy -k 2 -o out", "convert new.npy -o c.npy"):
        assert run_python("-c", script, *line.split()).returncode == -9
    assert wm.load("out").n_clusters == 3 and len(wm.read_curves("c.npy")) == 9


def test_outputs_omit_directory_of_input(rng, tmp_path):
    (directory := tmp_path / "confidential").mkdir()
    np.save(directory / "a.npy", rng.random((9, 8)))
    for name in ("b.csv", "c.csv.gz"):
        np.savetxt(directory / name, rng.random((9, 8)), delimiter=",")
    for pattern in ("a.npy", "b.csv", "c.csv.gz", "*.csv*"):
        run_command_line(f"convert {directory / pattern} -o converted/c.npy")
        run_command_line(f"cluster {directory / pattern} -k 2 -o out")
        for path in (*Path("out").iterdir(), *Path("converted").iterdir()):
            assert b"confidential" not in path.read_bytes(), (pattern, path)
