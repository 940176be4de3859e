"""The experiment of Auder and Cugliari (2014), on any input: sequential against parallel."""

import click
import numpy as np

import wavemedoids as wm
from bench.harness import markdown
from wavemedoids.cli.options import add_read_options
from wavemedoids.readers import read_classes

SEQUENTIAL = "sequential PAM"


def get_schemes(n_curves, k, n_subsamples):
    """Return each scheme's feature kind and its keywords for `kmedoids`."""
    parallel_options = {
        "method": "subsample",
        "n_subsamples": n_subsamples,
        "subsample_size": max(k, n_curves // n_subsamples),
    }
    paper_options = {**parallel_options, "subsample_method": "pam", "refine": False}
    return {
        SEQUENTIAL: ("energy", {"method": "pam"}),
        "paper's parallel, median": ("energy", {**paper_options, "merge": "median"}),
        "paper's parallel, mean": ("energy", {**paper_options, "merge": "mean"}),
        "our parallel": ("energy", parallel_options),
        "our default search": ("energy", {}),
        "our default search and features": ("norm", {}),
    }


def compute_distortion(X, fit):
    """Return the sum of the distances from each row of `X` to its medoid in `fit`."""
    distances = wm.pairwise_distances(X, X[fit.medoids])
    return distances[np.arange(len(X)), fit.labels].sum(dtype=float)


def run_experiment(curves, classes, k, n_subsamples, n_seeds):
    """Return each scheme's means of two distortions and two adequacies.

    `classes` has "" for a curve whose class is unknown.
    """
    features = {kind: wm.wavelet_features(curves, kind=kind) for kind in ("energy", "norm")}
    has_class, results, sequential = classes != "", {}, None
    for name, (kind, options) in get_schemes(len(curves), k, n_subsamples).items():
        seeds = range(1 if name == SEQUENTIAL else n_seeds)  # PAM is deterministic.
        fits = [wm.kmedoids(features[kind], k, random_state=seed, **options) for seed in seeds]
        sequential = sequential or fits[0]
        scores = [
            (
                compute_distortion(features["energy"], fit),
                compute_distortion(curves, fit),
                wm.adequacy(fit.labels, sequential.labels),
                wm.adequacy(fit.labels[has_class], classes[has_class])
                if has_class.any()
                else np.nan,
            )
            for fit in fits
        ]
        results[name] = np.mean(scores, axis=0)
    return results


def format_results(results):
    distortions, adequacies = [], []
    for name, scores in results.items():
        cells = [name]
        for distortion, sequential in zip(scores[:2], results[SEQUENTIAL], strict=False):
            cells += [
                f"{distortion:.3e}",
                f"{distortion / sequential - 1:+.1%}" if sequential else "",
            ]
        distortions.append(cells)
        adequacies.append(
            [name, *("" if np.isnan(score) else f"{score:.2f}" for score in scores[2:])]
        )
    header = ["scheme", "distortion on energies", "penalty", "on raw curves", "penalty"]
    return (
        markdown.format_table(header, distortions),
        markdown.format_table(["scheme", "intra adequacy", "inter adequacy"], adequacies),
    )


@click.command()
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@click.option("-k", type=click.IntRange(min=1), required=True, help="The number of clusters.")
@click.option("--subsamples", type=click.IntRange(min=1), default=8, show_default=True)
@click.option("--seeds", type=click.IntRange(min=1), default=20, show_default=True)
@click.option("--labels", metavar="FILE", help="Ids and true classes, if INPUT carries none.")
@click.option("--label-column", metavar="NAME", help="Its column of classes.")
@add_read_options
def main(inputs, k, subsamples, seeds, labels, label_column, read_options):
    """Print the paper's tables of distortion and adequacy for the curves in INPUT."""
    try:
        dataset = wm.read_curves(list(inputs), **read_options.to_keywords())
        if labels:
            class_by_id = read_classes(labels, label_column)
            classes = np.array([class_by_id.get(name, "") for name in dataset.ids])
        else:
            classes = np.full(len(dataset.values), "") if dataset.labels is None else dataset.labels
        excluded_rows = list(dataset.set_aside)
        curves = np.delete(dataset.values, excluded_rows, axis=0)
        classes = np.delete(classes, excluded_rows)
        results = run_experiment(curves, classes, k, subsamples, seeds)
    except (ValueError, OSError) as error:
        raise click.ClickException(str(error)) from None
    print(
        f"{len(curves):,} curves of {curves.shape[1]:,} points, {np.sum(classes != ''):,} with a "
        f"class; k = {k}, {subsamples} subsamples, means over {seeds} seeds."
    )
    for table in format_results(results):
        print(f"\n{table}")


if __name__ == "__main__":
    main()
