"""Measure what a sealed hold-out protects from, and what it costs in time and space."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier

from sklearn_ddwub import DDWUBSelector, SealedHoldout
from tests.sealed.analyst import with_plain_holdout, with_sealed_holdout


def report_analyst(folder: Path) -> None:
    print("| hold-out | runs | false bounds | mean bound | mean true accuracy |")
    arms = {"plain": with_plain_holdout(1000), "sealed": with_sealed_holdout(3000, folder)}
    for name, (bound, truth) in arms.items():
        shares = " | ".join(f"{each.mean():.1%}" for each in (bound > truth, bound, truth))
        print(f"| {name} | {len(bound):,} | {shares} |")


def report_cost(folder: Path, n_rows: int = 10_000_000) -> None:
    print("| ids | `open_rows` | against a random mask | store |")
    rng, numbers = np.random.default_rng(0), pd.RangeIndex(n_rows)
    y = rng.integers(2, size=n_rows)
    for name, ids in {"integers": numbers, "text": "user-" + numbers.astype(str)}.items():
        X, sealed = pd.DataFrame({"x": rng.random(n_rows)}, ids), SealedHoldout(folder / name)
        start = process_time()
        sealed.open_rows(X, y)
        middle = process_time()
        mask = rng.random(n_rows) > sealed.share
        X[mask], y[mask]
        seconds, masking = middle - start, process_time() - middle
        size = Path(sealed.path).stat().st_size
        print(f"| {name} | {seconds:.1f} s | {seconds / masking:.0f}× | {size:,} bytes |")

    sealed, y = SealedHoldout(folder / "spent"), y[:1_000_000]
    search = DDWUBSelector(DummyClassifier(), holdout=sealed, assume_iid=True).fit(y[:, None], y)
    size, n_spent = Path(sealed.path).stat().st_size, len(search.holdout_indices_)
    print(f"{n_spent:,} spent rows take {size:,} bytes, or {size / n_spent:.1f} each.")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("analyst", "cost"):
        with TemporaryDirectory() as scratch:
            {"analyst": report_analyst, "cost": report_cost}[part](Path(scratch))
