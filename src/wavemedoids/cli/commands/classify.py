"""`wavemedoids classify`."""

from collections import deque
from pathlib import Path
from typing import Any

import click

from wavemedoids.cli import options
from wavemedoids.cli.console import print_line, print_table
from wavemedoids.neighbors.voting import VOTE_WEIGHTS
from wavemedoids.output.tables import write_predictions
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.pipeline.classification import Classification, ClassificationOptions, Classifier
from wavemedoids.pipeline.lengths import adapt_training_to_lengths
from wavemedoids.pipeline.options import FeatureOptions
from wavemedoids.readers import ReadOptions, open_curves
from wavemedoids.utils.formatting import format_percent, get_natural_sort_key

MAX_TABLE_CLASSES = 12
MAX_LISTED_CONFUSIONS = 10
SELECTED_SUFFIX = ", the best by leave-one-out"


@click.command()
@click.argument("train")
@click.argument("test", required=False)
@options.add_integer_option(
    "-k", "n_neighbors", help="Neighbors.  [default: by leave-one-out; 5 with --by pattern]"
)
@options.add_output_file_option("A .csv or .parquet file of the predictions.", required=False)
@options.add_class_options
@options.add_choice_option("--weights", VOTE_WEIGHTS, "The weight of a vote.", default="uniform")
@options.add_recipe_options(default="raw")
@options.add_metric_options
@options.add_execution_context
@options.add_read_options
def classify(
    train: str,
    test: str | None,
    n_neighbors: int | None,
    output: Path | None,
    classes: str | None,
    column: str | None,
    weights: str,
    context: ExecutionContext,
    read_options: ReadOptions,
    **keywords: Any,
) -> None:
    """Predict the class of each curve in TEST by a vote of its nearest curves in TRAIN.

    Without TEST, each curve in TRAIN is classified by the others. Classes come from the files
    themselves or from --labels. --metric dtw without --window selects one by leave-one-out,
    and --metric adtw its penalty.
    --by pattern, usually the most accurate, compares the scores of a ridge regression. A curve of
    only zeros neither votes nor gets a class.
    """
    if output:
        options.validate_output_file(
            output, [".csv", ".parquet"], filter(None, (train, test, classes))
        )
    settings = ClassificationOptions(FeatureOptions(**keywords), n_neighbors, weights)
    known_classes = options.read_known_classes(classes, column)
    sources = []
    for path in filter(None, (train, test)):
        sources.append(open_curves(path, read_options, context))
        print_line(f"Read {sources[-1].description}.")
    test_source = sources[1] if test else None
    training_source = adapt_training_to_lengths(sources[0], test_source)
    classifier = Classifier(
        training_source, settings, context, known_classes, leave_one_out=not test
    )
    _print_classifier(classifier)
    classification = classifier.classify(test_source)
    if output:
        write_predictions(output, classification)
    else:
        deque(classification.batches, maxlen=0)  # Consuming the batches fills the counts.
    method = (
        f"{classifier.n_folds}-fold cross-validation" if classifier.n_folds else "Leave-one-out"
    )
    _print_accuracy(classification, "Accuracy" if test else f"{method} accuracy")
    _print_unscored_curves(classification, should_list=not output)
    if output:
        print_line(f"\nWrote {output}")


def _print_classifier(classifier: Classifier) -> None:
    training = f"{len(classifier.rows):,} in {len(classifier.class_names):,} classes"
    if classifier.n_excluded:
        training += f"; {classifier.n_excluded:,} set aside"
    metric = classifier.metric.name
    for name, value in classifier.metric.get_parameters().items():
        metric += f", {name} {value:g}" if isinstance(value, float) else f", {name} {value}"
    if classifier.is_metric_selected:
        metric += SELECTED_SUFFIX
    n_neighbors = str(classifier.model.n_neighbors)
    if classifier.best_accuracy is not None:
        n_neighbors += f"{SELECTED_SUFFIX} ({classifier.best_accuracy:.2%})"
    print_line(f"\nTraining curves: {training}.")
    scores = " (its ridge scores)" if classifier.has_ridge_scores else ""
    print_line(f"Compared by {classifier.recipe.by}{scores}, metric {metric}.")
    print_line(f"Neighbors that vote: {n_neighbors}.")
    if classifier.has_cv_groups and classifier.n_folds:
        print_line("All curves of a meter are in the same fold.")
    elif classifier.has_cv_groups and not classifier.has_ridge_scores:
        print_line("Leave-one-out leaves out all curves of a meter together.")


def _print_accuracy(classification: Classification, title: str) -> None:
    """Print the confusions and the accuracy of the curves with a known and a predicted class."""
    counts = classification.get_scored_counts()
    if not counts:
        return
    names = sorted({name for pair in counts for name in pair}, key=get_natural_sort_key)
    if len(names) <= MAX_TABLE_CLASSES:
        rows = [[known, *(counts[known, predicted] for predicted in names)] for known in names]
        print_table(["known \\ predicted", *names], rows)
    elif confusions := [[*pair, n] for pair, n in counts.most_common() if pair[0] != pair[1]]:
        print_table(["known", "predicted", "curves"], confusions[:MAX_LISTED_CONFUSIONS])
    n_correct = sum(counts[name, name] for name in names)
    n_total = counts.total()
    print_line(f"{title}: {n_correct / n_total:.2%} ({n_correct:,} of {n_total:,} curves).")
    baseline = classification.compute_baseline()
    majority_class = classification.majority_class
    print_line(f"Majority-class baseline: {baseline:.2%} (always predicting {majority_class}).")


def _print_unscored_curves(classification: Classification, should_list: bool) -> None:
    counts = classification.counts.items()
    examples = classification.examples
    if n_unknown := sum(n for (known, predicted), n in counts if predicted and not known):
        if should_list:
            rows = [
                [e.id, e.class_name, format_percent(e.vote_fraction), e.nearest_id]
                for e in examples
            ]
            print_table(["id", "class", "vote share", "nearest"], rows)
        hint = "; -o FILE writes them all" if should_list and n_unknown > len(examples) else ""
        print_line(f"Curves of unknown class that now have one: {n_unknown:,}{hint}.")
    if n_excluded := sum(n for (_, predicted), n in counts if not predicted):
        print_line(
            f"Curves set aside, as flat or with gaps that cannot be filled: {n_excluded:,}. "
            "Any cumulative registers are among them."
        )
