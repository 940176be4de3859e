"""The manual's examples run, its links resolve, and the public docstrings are complete."""

import ast
import doctest
import inspect
import re
import shlex
import shutil
from pathlib import Path

import pytest

import wavemedoids as wm
from tests.support.cli import run_command
from tests.support.example_files import write_example_files
from tests.support.mpi import run_python

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLE_PAGES = [page for page in PAGES if page.stem != "tutorial"]  # It has a test of its own.
MPI_PAGE = ROOT / "docs/how-to/run-under-mpi.md"


def read_blocks(page, language):
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S))


def read_commands(page):
    """Return the rank count, or "", and the arguments of each wavemedoids line."""
    script = read_blocks(page, "sh").replace("\\\n", "")
    return re.findall(r"^(?:mpirun -n (\d+) |srun .*? )?wavemedoids (.*)", script, re.M)


def create_page_parameters(read_examples, uses_mpi):
    return [
        pytest.param(page, id=page.name, marks=[pytest.mark.mpi] if uses_mpi(page) else [])
        for page in EXAMPLE_PAGES
        if read_examples(page)
    ]


@pytest.fixture(scope="module")
def example_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("examples")
    write_example_files(directory)
    return directory


@pytest.mark.parametrize(
    "page", create_page_parameters(lambda p: read_blocks(p, "python"), lambda p: p == MPI_PAGE)
)
def test_page_python_examples_run(page, tmp_path):
    n_ranks = 2 if page == MPI_PAGE else None
    (tmp_path / "bench").symlink_to(ROOT / "bench")  # contributing.md imports it
    process = run_python("-c", read_blocks(page, "python"), cwd=tmp_path, n_ranks=n_ranks)
    assert process.returncode == 0, process.stderr


@pytest.mark.parametrize(
    "page", create_page_parameters(read_commands, lambda p: any(n for n, _ in read_commands(p)))
)
def test_page_shell_examples_run(page, example_directory, tmp_path, monkeypatch):
    shutil.copytree(example_directory, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    for n_ranks, line in read_commands(page):
        arguments = shlex.split(line, comments=True)
        if n_ranks:
            process = run_python("-m", "wavemedoids", *arguments, n_ranks=n_ranks)
            assert process.returncode == 0, process.stderr
        else:
            run_command(*arguments)


def test_troubleshooting_quotes_messages_of_the_source():
    literals = [
        node.value
        for path in ROOT.glob("src/wavemedoids/**/*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    page = ROOT / "docs/how-to/troubleshoot.md"
    messages = re.findall(r"^\| `(.*?)` \|", page.read_text(), re.M)
    assert len(messages) > 20
    assert [each for each in messages if not any(each in text for text in literals)] == []


def test_readme_links_every_page():
    readme = (ROOT / "README.md").read_text()
    paths = [page.relative_to(ROOT).as_posix() for page in PAGES[1:]]
    assert {path for path in paths if path not in readme} == {"docs/index.md", "docs/changelog.md"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("name", wm.__all__)
def test_public_docstring_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    public_object, runner = getattr(wm, name), doctest.DocTestRunner()
    namespace = vars(inspect.getmodule(public_object))
    for test in doctest.DocTestFinder().find(public_object, name, globs=dict(namespace)):
        runner.run(test)
    assert runner.tries > 0
    assert runner.failures == 0


@pytest.mark.parametrize("name", [n for n in wm.__all__ if not n.endswith("Error")])
def test_public_docstring_describes_all_parameters(name):
    public_object = getattr(wm, name)
    headings = re.findall(r"^([\w*, ]+?)(?: : .*)?$", inspect.getdoc(public_object), re.M)
    described = {word.strip(" *") for heading in headings for word in heading.split(",")}
    if "Attributes" not in described or "Parameters" in described:
        assert set(inspect.signature(public_object).parameters) <= described
