"""Our clusters and predictions against the true classes of UCR sets, beside published figures."""

import csv

import click
import numpy as np

import wavemedoids as wm
from bench import datasets
from bench.harness import markdown
from bench.harness.case import SkipError

# The keywords of `cluster_curves` for each of our columns.
CLUSTERINGS = {by: {"by": by} for by in ("pattern", "energy", "rhythm", "timing", "shape", "raw")}
CLUSTERINGS |= {metric: {"by": "raw", "metric": metric} for metric in ("msm", "adtw", "sbd", "wer")}
# The columns of ucr/published_results.csv. The first of each table has the best mean.
PUBLISHED_RAND_INDICES = {
    "CLUES-WEASEL": "ari_clues_weasel",
    "KASBA": "ari_kasba",
    "k-Shape": "ari_kshape",
    "k-means": "ari_kmeans",
}
PUBLISHED_ACCURACIES = {
    "MiniRocket": "accuracy_minirocket",
    "Proximity Forest 2.0": "accuracy_pf2",
    "1-NN ADTW": "accuracy_1nn_adtw",
    "1-NN DTW": "accuracy_1nn_dtw",
}


def read_published_results():
    """Return each set's row of published figures, by name."""
    with datasets.get_data_path("ucr/published_results.csv").open() as file:
        return {row["dataset"]: row for row in csv.DictReader(file)}


def load_splits(name):
    """Return the (curves, classes) of the training set and of the test set."""
    return [datasets.load_ucr(name, split) for split in ("TRAIN", "TEST")]


def compute_rand_indices(splits, methods, n_seeds):
    """Return each method's mean ARI on the joined, z-normalized splits, given the true k."""
    curves, classes = map(np.concatenate, zip(*splits, strict=True))
    curves -= curves.mean(axis=1, keepdims=True)
    deviations = curves.std(axis=1, keepdims=True)
    curves /= np.where(deviations, deviations, 1)

    def compute_rand_index(method, seed):
        k, keywords = len(set(classes)), CLUSTERINGS[method]
        labels = wm.cluster_curves(curves, k, random_state=seed, **keywords).labels
        return wm.adjusted_rand_index(labels, classes)

    return [
        np.mean([compute_rand_index(each, seed) for seed in range(n_seeds)]) for each in methods
    ]


def compute_accuracy(splits):
    """Return the test accuracy of the pattern recipe on the archive's split."""
    training_split, test_split = splits
    return wm.CurveClassifier().fit(*training_split).score(*test_split)


def format_scores(scores):
    best = f"{max(scores):.3f}"
    return [f"**{best}**" if (text := f"{score:.3f}") == best else text for score in scores]


def format_comparison(names, methods, scores, published_columns, published_results):
    """Return a table of our `scores` and the published ones, and our first method's losses."""
    columns = published_columns.values()
    published = [[float(published_results[name][column]) for column in columns] for name in names]
    table = np.hstack([scores, published])
    rows = dict(zip(names, table, strict=True)) | {"mean": table.mean(axis=0)}
    if len(names) > 1:
        rows["mean of the odd rows"] = table[::2].mean(axis=0)
        rows["mean of the even rows"] = table[1::2].mean(axis=0)
    header = ["set", *methods, *(f"{method} (published)" for method in published_columns)]
    text = markdown.format_table(
        header, [[name, *format_scores(row)] for name, row in rows.items()]
    )
    signs = np.sign(table[:, 0].round(3) - table[:, len(methods)].round(3))
    wins, ties, losses = (np.count_nonzero(signs == sign) for sign in (1, 0, -1))
    peer = next(iter(published_columns))
    return f"{text}\n\n`{methods[0]}` against {peer}: {wins} wins, {ties} ties, {losses} losses."


@click.command()
@click.argument("names", metavar="[SET]...", nargs=-1)
@click.option("--seeds", default=3, show_default=True, help="Clusterings to average.")
@click.option(
    "--method",
    "methods",
    type=click.Choice(list(CLUSTERINGS)),
    multiple=True,
    default=list(CLUSTERINGS),
    help="A column of the ARI table; repeat it for several.  [default: all]",
)
def main(names, seeds, methods):
    """Print the adjusted Rand index and the test accuracy per set; by default, of all sets."""
    try:
        published = read_published_results()
    except SkipError as reason:
        raise click.ClickException(str(reason)) from None
    if unknown_names := set(names) - published.keys():
        raise click.UsageError(f"There are no published figures for {sorted(unknown_names)}.")
    names, rand_indices, accuracies = names or list(published), [], []
    for splits in map(load_splits, names):
        rand_indices.append(compute_rand_indices(splits, methods, seeds))
        accuracies.append([compute_accuracy(splits)])
    print("Adjusted Rand index\n")
    print(format_comparison(names, methods, rand_indices, PUBLISHED_RAND_INDICES, published))
    print("\nTest accuracy\n")
    print(format_comparison(names, ["pattern"], accuracies, PUBLISHED_ACCURACIES, published))


if __name__ == "__main__":
    main()
