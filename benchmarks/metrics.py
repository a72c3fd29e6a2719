"""Widths and miss rates for every certified score of a classifier, beside the usual alternatives.

Run ``python -m benchmarks.metrics``; it needs the ``benchmarks`` extra. Candidates are fitted once.
The remaining rows serve as the population, so true risks are known, and hold-outs are drawn from
it with replacement.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from mapie.risk_control.methods import compute_hoeffding_bentkus_p_value
from numpy.typing import NDArray
from scipy import optimize, stats
from sklearn import ensemble, linear_model, metrics, neighbors, tree
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import StandardScaler

from benchmarks import datasets, metrics_one_model
from sklearn_ddwub import certify, certify_predictions
from sklearn_ddwub.losses import BrierLoss, SquaredError

Array = NDArray[Any]

DELTA = 0.05
N_TRAIN = 1000
WIDTH_ROWS, WIDTH_RUNS = 2000, 200
SCORE_ROWS, SCORE_RUNS, N_RESAMPLES = 500, 200, 2000

BRIER_SETS = ("banana", "magic", "phoneme", "ring", "spambase", "twonorm")
# Each set with the class to detect.
DETECTION_SETS = {"magic": 1, "phoneme": 1, "satimage": 3, "letter": 7}


def regression_problems() -> Iterator[tuple[str, Array, Array]]:
    yield "diabetes", *load_diabetes(return_X_y=True)
    yield "marketing (income band)", *datasets.load("marketing")
    # KEEL's package has no regression sets, so a measured feature is predicted from the others.
    for name in ("magic", "satimage", "texture"):
        X, _ = datasets.load(name)
        yield f"{name} (first feature)", X[:, 1:], X[:, 0]


def candidates(classify: bool) -> list[Any]:
    """Return 24 models: 8 of nearest neighbours, 6 trees, 9 forests and a linear one."""
    kind = "Classifier" if classify else "Regressor"
    nearest = getattr(neighbors, f"KNeighbors{kind}")
    single = getattr(tree, f"DecisionTree{kind}")
    forest = getattr(ensemble, f"RandomForest{kind}")
    return [
        *(nearest(k, weights=way) for k in (3, 7, 15, 31) for way in ("uniform", "distance")),
        *(single(max_depth=depth, random_state=0) for depth in (2, 3, 4, 6, 8, 12)),
        *(
            forest(30, min_samples_leaf=leaf, max_features=share, random_state=0)
            for leaf in (1, 2, 5)
            for share in (0.2, 0.4, 0.7)
        ),
        linear_model.LogisticRegression(max_iter=1000) if classify else linear_model.Ridge(),
    ]


def population(X: Array, y: Array, *, classify: bool) -> tuple[Array, Array, Array]:
    """Return the training targets, the other rows' targets, and the candidates' outputs on them."""
    order = np.random.default_rng(0).permutation(len(y))
    train, rest = np.split(order, [min(N_TRAIN, len(y) // 2)])
    X = StandardScaler().fit(X[train]).transform(X)
    models = [model.fit(X[train], y[train]) for model in candidates(classify)]
    outputs = [m.predict_proba(X[rest])[:, 1] if classify else m.predict(X[rest]) for m in models]
    return y[train], y[rest], np.column_stack(outputs)


def unit_losses() -> Iterator[tuple[str, str, Array]]:
    """Yield each problem's losses on its population, on the scale from 0 to 1."""
    for name in BRIER_SETS:
        _, y, outputs = population(*datasets.load(name), classify=True)
        losses = [BrierLoss().per_row(y, output, classes=[0, 1]) for output in outputs.T]
        yield "Brier", name, np.column_stack(losses)
    for name, X, targets in regression_problems():
        y_train, y, outputs = population(X, targets, classify=False)
        cap = float(np.ptp(y_train)) ** 2
        losses = [SquaredError(cap).per_row(y, output) / cap for output in outputs.T]
        yield "squared", name, np.column_stack(losses)


def hoeffding_bentkus(mean: float, n_samples: int, alpha: float) -> float:
    """Return the risk that MAPIE's p-value rejects at level `alpha`."""

    def excess(risk: float) -> float:
        return compute_hoeffding_bentkus_p_value(np.array([mean]), n_samples, risk).item() - alpha

    return optimize.brentq(excess, mean + 1e-9, 1 - 1e-9, xtol=1e-8)


def compare_widths() -> None:
    print(
        "| loss | data | risk | our width | Hoeffding-Bentkus | ratio | ratio, one model | missed |"
    )
    print("|---|---|---|---|---|---|---|---|")
    ratios: dict[str, list[tuple[float, float]]] = {"Brier": [], "squared": []}
    for kind, name, losses in unit_losses():
        risks, runs = losses.mean(axis=0), []
        for rows in np.random.default_rng(1).integers(len(losses), size=(WIDTH_RUNS, WIDTH_ROWS)):
            chosen = certify(losses[rows], loss_range=(0, 1), delta=DELTA)
            alone = certify(losses[rows, risks.argmin()], loss_range=(0, 1), delta=DELTA)
            widths = [
                bound - each.empirical_risk
                for each in (chosen, alone)
                for bound in (
                    each.risk_upper_bound,
                    hoeffding_bentkus(each.empirical_risk, WIDTH_ROWS, DELTA / each.n_candidates),
                )
            ]
            runs.append([*widths, risks[chosen.best_index] > chosen.risk_upper_bound])
        ours, theirs, ours_alone, theirs_alone, missed = np.mean(runs, axis=0)
        ratios[kind].append((ours / theirs, ours_alone / theirs_alone))
        print(
            f"| {kind} | {name} | {risks.min():.4f} | {ours:.4f} | {theirs:.4f} | "
            f"{ours / theirs:.2f} | {ours_alone / theirs_alone:.2f} | {missed:.1%} |"
        )
    for kind, pairs in {**ratios, "all": ratios["Brier"] + ratios["squared"]}.items():
        selected, single = stats.gmean(pairs)
        print(f"| {kind} | geometric mean | | | | **{selected:.2f}** | **{single:.2f}** | |")


def resampled_scores(score: str, y: Array, output: Array, weights: Array) -> Array:
    """Return the score under each row of bootstrap weights; 0 where it is undefined."""
    if score == "f1":
        hits, wrong = weights @ (y & output), weights @ (y != output)
        return 2 * hits / np.maximum(1, 2 * hits + wrong)
    positives, negatives = weights[:, y], weights[:, ~y]
    ordered = (np.sign(output[y, None] - output[~y]) + 1) / 2
    n_pairs = positives.sum(axis=1) * negatives.sum(axis=1)
    return ((positives @ ordered) * negatives).sum(axis=1) / np.maximum(1, n_pairs)


def compare_with_the_bootstrap() -> None:
    print("| score | data | positives | best score | ours | bootstrap | bootstrap at δ/m |")
    print("|---|---|---|---|---|---|---|")
    rng = np.random.default_rng(2)
    weights = rng.multinomial(SCORE_ROWS, [1 / SCORE_ROWS] * SCORE_ROWS, N_RESAMPLES).astype(float)
    for name, positive in DETECTION_SETS.items():
        X, labels = datasets.load(name)
        _, y, probabilities = population(X, labels == positive, classify=True)
        for score, metric, outputs in (
            ("f1", metrics.f1_score, probabilities > 0.5),
            ("roc_auc", metrics.roc_auc_score, probabilities),
        ):
            true_scores, runs = [metric(y, output) for output in outputs.T], []
            for rows in rng.integers(len(y), size=(SCORE_RUNS, SCORE_ROWS)):
                found = certify_predictions(y[rows], outputs[rows], scoring=score, delta=DELTA)
                winner = found.best_index
                resampled = resampled_scores(score, y[rows], outputs[rows, winner], weights)
                percentiles = np.quantile(resampled, [DELTA, DELTA / found.n_candidates])
                limits = np.append(found.score_lower_bound, percentiles)
                runs.append([1 - found.empirical_risk - limits, true_scores[winner] < limits])
            cells = [f"{width:.3f} ({missed:.1%})" for width, missed in np.mean(runs, axis=0).T]
            facts = [score, name, f"{y.mean():.0%}", f"{max(true_scores):.3f}"]
            print(f"| {' | '.join(facts + cells)} |")


if __name__ == "__main__":
    for table in (
        metrics_one_model.compare_widths,
        compare_with_the_bootstrap,
        compare_widths,
        metrics_one_model.time_limits,
    ):
        table()
        print()
