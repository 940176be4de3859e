"""Run the benchmark cases, print a row for each, and write the tables and the chart of the docs."""

import os

# These restrict the peers' BLAS to an old kernel. OpenBLAS reads them when NumPy is imported.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

import json
import re
from pathlib import Path

import click

from bench.harness import markdown, report
from bench.harness.baseline import compare_versions
from bench.harness.case import SkipError, load_cases
from bench.harness.roofline import measure_roofline
from bench.harness.timing import run_case
from bench.harness.versions import WorkerError

RECORDS_PATH = Path(__file__).parent / "results/records.json"
N_LOWEST_RATIOS = 10


@click.command()
@click.argument("pattern", default="")
@click.option("--quick", is_flag=True, help="Run only a few cases per area.")
@click.option("--repeats", type=click.IntRange(min=1), default=5, show_default=True)
@click.option(
    "--timeout",
    type=click.FloatRange(min=0),
    default=2.0,
    show_default=True,
    help="Seconds after which a call stops repeating.",
)
@click.option("--write", is_flag=True, help="Write each case's latest record into the docs.")
@click.option(
    "--baseline",
    type=click.Path(exists=True, file_okay=False),
    metavar="DIRECTORY",
    help="Run no peers; compare with the version that `pip install --target` put in DIRECTORY.",
)
def main(pattern, quick, repeats, timeout, write, baseline):
    """Time us against the peers on the cases whose "area name" matches the regex PATTERN."""
    if baseline and write:
        raise click.UsageError("--baseline cannot be combined with --write.")
    cases = load_cases()
    names = [name for name in cases if re.search(pattern, name)]
    if quick:
        names = [name for name in names if cases[name].quick]
    if not names and not write:
        raise click.UsageError(f"No case matches {pattern!r}.")
    try:
        if baseline:
            if failed_names := compare_versions(names, baseline, repeats, timeout):
                raise click.ClickException(f"These cases failed: {'; '.join(failed_names)}")
            return
        records = run_cases([cases[name] for name in names], repeats, timeout)
    except WorkerError as error:
        raise click.ClickException(str(error)) from None
    if write:
        report.write_page([records[name] for name in cases if name in records], measure_roofline())


def run_cases(cases, repeats, timeout):
    """Print and store a record per case. Return all stored records by full name."""
    records = json.loads(RECORDS_PATH.read_text()) if RECORDS_PATH.exists() else {}
    RECORDS_PATH.parent.mkdir(exist_ok=True)
    print(report.describe_machine(), markdown.format_table(markdown.RECORD_COLUMNS, []), sep="\n")
    ratios, skipped_peers = [], set()
    for case in cases:
        try:
            record = records[case.full_name] = run_case(case, repeats, timeout)
        except SkipError as reason:
            print(f"skipped {case.full_name}: {reason}")
            continue
        RECORDS_PATH.write_text(json.dumps(records))
        print(markdown.format_row(markdown.format_record(record)), flush=True)
        skipped_peers.update(record["skipped"].items())
        if record["ratio"]:
            ratios.append((record["ratio"], case.full_name))
    for peer, reason in sorted(skipped_peers):
        print(f"skipped peer {peer}: {reason}")
    if len(ratios) > N_LOWEST_RATIOS:
        print("\nLowest ratios:")
        for ratio, name in sorted(ratios)[:N_LOWEST_RATIOS]:
            print(f"{ratio:5.1f}x {name}")
    return records


main()
