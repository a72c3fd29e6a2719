"""Grow single trees of a forest, which scikit-learn only offers to grow all together."""

from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.parallel import Parallel, delayed

from ..data import Rows
from .rule import is_among


@dataclass(frozen=True)
class TreeGrower:
    """Grows the tree that a fitted forest would grow from a seed.

    ``weights`` multiply the number of times that each row was drawn.
    """

    forest: Any
    X: Any
    y: Any
    weights: Any

    @classmethod
    def like(cls, forest: Any, rows: Rows) -> Self | None:
        """Give a grower that is seen to reproduce the forest's first tree, if there is one."""
        class_weight = forest.class_weight
        if forest.n_outputs_ > 1 or forest.verbose or is_among(class_weight, "balanced_subsample"):
            return None
        X = check_array(rows.X, accept_sparse="csc", dtype=np.float32, ensure_all_finite=False)
        if hasattr(X, "sorted_indices"):
            X = X.sorted_indices()
        y, weights = np.asarray(rows.y).ravel(), rows.fit_params.get("sample_weight")
        if weights is not None:
            weights = np.broadcast_to(np.asarray(weights, dtype=float), y.shape).copy()
        if class_weight is not None:
            weights = compute_sample_weight(class_weight, y) * (1 if weights is None else weights)
        codes = np.unique(y, return_inverse=True)[1] if is_classifier(forest) else y
        targets = codes.astype(float).reshape(-1, 1)
        # Older versions weight the rows that were drawn; newer ones draw the rows by weight.
        options = [weights, None] if forest.bootstrap and weights is not None else [weights]
        growers = [cls(forest, X, targets, option) for option in options]
        faithful = [grower for grower in growers if grower._reproduces(forest.estimators_[0])]
        return faithful[0] if len(faithful) == 1 else None

    def _reproduces(self, tree: Any) -> bool:
        (ours,) = self._grow([tree.random_state])
        names = "feature", "threshold", "value", "weighted_n_node_samples"
        return all(np.array_equal(getattr(ours.tree_, n), getattr(tree.tree_, n)) for n in names)

    def grow(self, seeds: list[int]) -> list[Any]:
        """Grow a tree from each seed, on as many threads as the forest would use."""
        n_jobs = min(effective_n_jobs(self.forest.n_jobs), len(seeds))
        if n_jobs <= 1:
            return self._grow(seeds)
        parts = Parallel(n_jobs=n_jobs, require="sharedmem")(
            delayed(self._grow)(part.tolist()) for part in np.array_split(seeds, n_jobs)
        )
        return [tree for part in parts for tree in part]

    def _grow(self, seeds: list[int]) -> list[Any]:
        # Making a generator costs a good part of a small tree, so one is seeded again and again.
        blank, sampler = clone(self.forest.estimators_[0]), copy(self.forest)
        blank.random_state = generator = np.random.RandomState(0)
        sampler.estimators_ = [blank]
        # A tree looks for missing values only when it checks its input.
        has_missing = bool(np.isnan(self.X.sum()))
        trees = []
        with config_context(skip_parameter_validation=True):
            for seed in seeds:
                weights = self.weights
                if self.forest.bootstrap:
                    generator.seed(seed)
                    drawn = np.bincount(sampler.estimators_samples_[0], minlength=len(self.y))
                    weights = drawn.astype(float) if weights is None else weights * drawn
                generator.seed(seed)
                tree = copy(blank).fit(self.X, self.y, weights, check_input=has_missing)
                tree.random_state = seed
                trees.append(tree)
        return trees
