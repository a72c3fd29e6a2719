"""Measure how often a claim with groups is false, beside two ways of doing without the draw."""

import sys

import numpy as np

from tests.grouped_cases import SCORINGS, WAYS, certified, draw, true_score


def main(n_runs: int = 400) -> None:
    samples = [draw(seed) for seed in range(n_runs)]
    print("| score | true | rows used | false at δ = 5% | at δ = 30% | mean bound at δ = 5% |")
    print("|---|---|---|---|---|---|")
    for scoring in SCORINGS:
        truth = true_score(scoring)
        for way in WAYS:
            # The other ways miss so often that fewer runs show it.
            used = samples if way == WAYS[0] else samples[: n_runs // 5]
            found = [certified(sample, scoring, way) for sample in used]
            bounds = np.array(
                [[c.score_lower_bound, c.with_delta(0.3).score_lower_bound] for c in found]
            ).T
            rates = " | ".join(f"{rate:.1%}" for rate in (bounds > truth).mean(axis=1))
            print(f"| {scoring} | {truth:.3f} | {way} | {rates} | {bounds[0].mean():.3f} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
