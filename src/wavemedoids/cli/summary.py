"""The console output of `cluster`, `assign` and `demo`."""

from pathlib import Path

from wavemedoids.cli.console import MAX_TABLE_ROWS, format_examples, print_line, print_table
from wavemedoids.data.quality import QUALITY_COUNT_LABELS
from wavemedoids.evaluation import KSelectionResult
from wavemedoids.pipeline.associations import MetadataSummary
from wavemedoids.pipeline.results import ClassComparison, Summary
from wavemedoids.utils.formatting import (
    format_count,
    format_number,
    format_percent,
    format_score,
    quote_text,
)

MAX_TABLE_CLASSES = 10
PRINTED_QUALITY_COUNTS = ("filled", "dropped", "duplicates")


def print_summary(summary: Summary, output_directory: str, table_format: str = "csv") -> None:
    """Print the main entries of the summary.json in `output_directory`."""
    if summary.search and summary.search.k_selection:
        _print_k_selection(summary.search.k_selection)
    _print_clusters(summary)
    if moves := summary.extra_entries["transitions"]:
        print_line(
            f"Since the previous labels: {moves['stayed']:,} stayed, {moves['moved']:,} moved "
            f"({moves['borderline']:,} borderline), {moves['new']:,} new; see transitions.csv."
        )
    _print_data_quality(summary, table_format)
    for note in summary.notes:
        print_line(note)
    if summary.known_classes:
        _print_class_comparison(summary.known_classes)
    if summary.metadata:
        _print_metadata(summary.metadata)
    report = Path(output_directory, "report.html")
    print_line(f"\nWrote {output_directory}" + (f"; open {report}" if report.exists() else ""))


def _print_k_selection(selection: KSelectionResult) -> None:
    rows = []
    for row in selection.table:
        scores = map(format_score, (row.silhouette, row.stability))
        rows.append([row.k, format_number(row.distortion), *scores, f"{row.smallest:,}"])
    print_table(["k", "distortion", "silhouette", "stability", "smallest cluster"], rows)
    print_line(selection.reason)


def _print_clusters(summary: Summary) -> None:
    clusters = summary.clusters
    n_labeled = max(1, summary.n_curves - summary.exclusions.n_excluded)
    columns = {
        "cluster": [str(each.cluster) for each in clusters],
        "curves": [f"{each.size:,}" for each in clusters],
        "share": [format_percent(each.size / n_labeled) for each in clusters],
    }
    if clusters[0].fraction_of_total is not None:
        columns["of the total"] = [format_percent(each.fraction_of_total or 0) for each in clusters]
    columns["medoid"] = [each.medoid_id for each in clusters]
    print_table(list(columns), list(zip(*columns.values(), strict=True)))
    descriptions = list(map(summary.get_description, range(min(len(clusters), MAX_TABLE_ROWS))))
    if any(descriptions):
        print_line()
    for label, description in enumerate(descriptions):
        if description:
            print_line(f"Cluster {label}: {description}")
    distortion = format_number(summary.distortion)
    print_line(f"\nCompared by {summary.options['by']}; distortion {distortion}.")
    print_line(str(summary.explained_variance))


def _print_data_quality(summary: Summary, table_format: str) -> None:
    excluded, counts = summary.exclusions, summary.quality_counts
    if excluded.n_excluded:
        causes = {
            "flat": excluded.n_constant,
            "with gaps that cannot be filled": excluded.n_with_gaps,
            "suspect or cumulative": excluded.n_suspect,
        }
        text = " and ".join(f"{count:,} {cause}" for cause, count in causes.items() if count)
        ids = format_examples([curve.id for curve in excluded.curves], excluded.n_excluded)
        print_line(f"Curves set aside: {text} ({ids}); see set_aside.{table_format}.")
    if (quality := summary.extra_entries["quality"]) and quality["n_suspect"]:
        ids = format_examples([meter["id"] for meter in quality["worst"]], quality["n_suspect"])
        print_line(f"Suspect meters: {quality['n_suspect']:,} ({ids}); see quality.{table_format}.")
    if names := [name for name in PRINTED_QUALITY_COUNTS if counts.get(name)]:
        text = ", ".join(f"{counts[name]:,} {QUALITY_COUNT_LABELS[name]}" for name in names)
        print_line(f"Faults: {text}.")


def _print_metadata(metadata: MetadataSummary) -> None:
    rows = [
        [each.column, format_score(each.strength), f"{sum(each.n_curves):,}"]
        for each in metadata.columns
    ]
    print_table(["metadata", "association", "curves"], rows)
    print_line(
        f"Joined {format_count(metadata.n_matched, 'curve')} by the column "
        f"{quote_text(metadata.id_column)}; see group_metadata.csv."
    )
    for name, reason in metadata.skipped.items():
        print_line(f"The column {quote_text(name)} is left out: {reason}.")


def _print_class_comparison(comparison: ClassComparison) -> None:
    if len(comparison.classes) <= MAX_TABLE_CLASSES:
        rows = [[cluster, *counts] for cluster, counts in enumerate(comparison.contingency_matrix)]
        print_table(["cluster", *comparison.classes], rows)
    print_line(
        f"Against the known classes of {format_count(comparison.n_compared, 'curve')}: "
        f"adequacy {format_percent(comparison.adequacy)}, "
        f"adjusted Rand index {comparison.adjusted_rand_index:.3f}."
    )
