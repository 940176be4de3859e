"""Writing of the measurements into docs/benchmarks.md, between its markers, and of their chart."""

import importlib
import itertools
import platform
import re
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from bench.harness import markdown, roofline

DOCS_DIRECTORY = Path(__file__).parents[2] / "docs"
PEER_DISTRIBUTIONS = (
    "PyWavelets",
    "kmedoids",
    "onebatch",
    "faiss-cpu",
    "scikit-learn",
    "pykdtree",
    "aeon",
    "dtaidistance",
    "pandas",
    "pyarrow",
    "polars",
    "lightgbm",
)


def describe_machine():
    import scipy.linalg  # noqa: F401  (loads the BLAS that threadpoolctl reports)
    from threadpoolctl import threadpool_info

    from wavemedoids._kernels.distances import get_instruction_sets
    from wavemedoids.parallel.threads import get_thread_count

    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text() if cpuinfo.exists() else "")
    blas_kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    return (
        f"{model[1] if model else platform.machine()}, {get_thread_count(None)} cores, "
        f"{get_instruction_sets()[0]}; BLAS kernel {', '.join(sorted(blas_kernels))}; "
        f"Python {platform.python_version()}, NumPy {version('numpy')}"
    )


def describe_installed_peers():
    descriptions = []
    for name in PEER_DISTRIBUTIONS:
        with suppress(PackageNotFoundError):
            descriptions.append(f"{name} {version(name)}")
    return ", ".join(descriptions)


def is_published(column):
    """Return False for an empty column, and for the targets, which only concern contributors."""
    header, *cells = column
    return header != "target" and any(cells)


def write_page(records, roofline_rows):
    sections = [f"Measured on: {describe_machine()}; {describe_installed_peers()}."]
    for area, area_records in itertools.groupby(records, key=lambda record: record["area"]):
        rows = [markdown.RECORD_COLUMNS, *map(markdown.format_record, area_records)]
        columns = [column for column in zip(*rows, strict=True) if is_published(column)]
        header, *rows = zip(*columns, strict=True)
        description = importlib.import_module(f"bench.cases.{area}").__doc__
        sections += [f"### {area}", description, markdown.format_table(header, rows)]
    sections.append("### Share of the machine's limits")
    sections.append(markdown.format_table(roofline.COLUMNS, roofline_rows))
    path = DOCS_DIRECTORY / "benchmarks.md"
    prefix, _, suffix = re.split(r"<!-- /?measured -->", path.read_text())
    text = "\n\n".join(["<!-- measured -->", *sections, "<!-- /measured -->"])
    path.write_text(prefix + text + suffix)
    draw_chart(records)


def draw_chart(records):
    """Draw a row per benchmark function, and a point per case that has a peer."""
    from matplotlib.figure import Figure

    ratios_by_label = {}
    for record in records:
        if record["ratio"]:
            label = f"{record['area']}: {record['name'].split()[0].replace('_', ' ')}"
            ratios_by_label.setdefault(label, []).append(record["ratio"])
    figure = Figure(figsize=(8, 0.8 + 0.26 * len(ratios_by_label)), layout="constrained")
    axes = figure.subplots()
    for row, ratios in enumerate(ratios_by_label.values()):
        axes.plot(ratios, [row] * len(ratios), "o", color="#0072b2", alpha=0.6, markeredgewidth=0)
    axes.axvline(1, color="black", linewidth=1)
    axes.set(xscale="log", xlabel="our speed over the fastest peer's, a dot per case")
    axes.set_yticks(range(len(ratios_by_label)), ratios_by_label)
    ticks = [0.5, 1, 2, 5, 10, 20, 50, 100, 1000]
    axes.set_xticks(ticks, [f"{tick:g}x" for tick in ticks])
    axes.invert_yaxis()
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS_DIRECTORY / "images/speed.png", dpi=100)
