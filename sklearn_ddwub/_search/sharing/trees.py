"""Trees and forests: one deep fit serves stricter limits on depth and on the size of a split.

A tree is the same under stricter limits if it never tried a split that they forbid. Any other tree
can be cut back to them. That gives the tree which another seed might have grown, so it is done
only if there is no seed to honour, or an equivalent model will do.
"""

from collections import deque
from collections.abc import Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from math import inf, log2, sqrt
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.utils import check_array, check_random_state

from .growing import TreeGrower
from .internals import check_trees_can_be_pruned, pruned
from .rule import Predictions, SharingRule, Values, is_among, is_count, is_within, with_values

_LIMITS = ("max_depth", "min_samples_split")
_TREE_PARAMETERS = (*_LIMITS, "criterion", "max_features")
_FEWEST_TO_GROW_SINGLY = 4
_FORESTS_KEPT = 4
_SUMS_KEPT = 8


def canonical_for_trees(values: Values, n_features: int | None) -> Values:
    """Give one spelling to the parameters that all of scikit-learn's trees have."""
    canonical: Values = {}
    if is_among(values.get("criterion"), "log_loss"):
        canonical["criterion"] = "entropy"
    split, leaf = values["min_samples_split"], values["min_samples_leaf"]
    if is_count(split, 2) and is_count(leaf):
        canonical["min_samples_split"] = int(max(split, 2 * leaf))
    if n_features:
        wanted = values["max_features"]
        if is_among(wanted, "sqrt", "log2", None):
            named = {"sqrt": sqrt(n_features), "log2": log2(n_features), None: n_features}
            canonical["max_features"] = max(1, int(named[wanted]))
        elif isinstance(wanted, float) and 0 < wanted <= 1:
            canonical["max_features"] = max(1, int(wanted * n_features))
    return canonical


class _Limits(NamedTuple):
    """A node is split only if it is less deep than ``depth`` and has at least ``split`` rows."""

    depth: float
    split: float

    @classmethod
    def of(cls, values: Values) -> "_Limits":
        if not _has_plain_limits(values):
            return _NO_LIMITS
        split = max(values["min_samples_split"], 2 * values["min_samples_leaf"])
        return cls(values["max_depth"] or inf, split)

    def allow(self, other: "_Limits") -> bool:
        """Tell whether these limits allow every split that the others do."""
        return self.depth >= other.depth and self.split <= other.split


_NO_LIMITS = _Limits(inf, 0)


def _has_plain_limits(values: Values) -> bool:
    """Tell whether a tree is grown depth first and left unpruned, within valid integer limits."""
    return (
        values["max_leaf_nodes"] is None
        and is_within(values["ccp_alpha"], 0, 0)
        and (values["max_depth"] is None or is_count(values["max_depth"]))
        and is_count(values["min_samples_split"], 2)
        and is_count(values["min_samples_leaf"])
    )


@dataclass
class _Grown:
    """A fitted tree, with the limits that it was grown under and the seconds that it took."""

    tree: Any
    limits: _Limits
    seconds: float = 0.0

    @cached_property
    def depths(self) -> NDArray[Any]:
        return self.tree.tree_.compute_node_depths() - 1

    @cached_property
    def needs(self) -> _Limits:
        """The strictest limits that allow every split that was tried.

        A try that fails leaves a leaf, but has drawn random numbers, so it counts too.
        """
        nodes, sizes = self.tree.tree_, self.tree.tree_.n_node_samples
        allowed = (self.depths < self.limits.depth) & (sizes >= self.limits.split)
        tried = allowed & ~(nodes.impurity <= 0)
        if not tried.any():
            return _Limits(0, inf)
        return _Limits(self.depths[tried].max() + 1, sizes[tried].min())

    @cached_property
    def parent_sizes(self) -> NDArray[Any]:
        nodes = self.tree.tree_
        sizes = np.empty(nodes.node_count + 1)  # the children of leaves, -1, go to the spare cell
        sizes[nodes.children_left] = sizes[nodes.children_right] = nodes.n_node_samples
        sizes[0] = inf
        return sizes[:-1]

    def is_same_under(self, limits: _Limits) -> bool:
        return limits == self.limits or (self.limits.allow(limits) and limits.allow(self.needs))

    def kept_under(self, limits: _Limits) -> NDArray[np.bool_]:
        """Mark the nodes whose parents may be split."""
        return (self.depths <= limits.depth) & (self.parent_sizes >= limits.split)

    def predict(self, X: Any, limits: _Limits | None) -> NDArray[Any]:
        """Give each row's value, in the tree as it is or as if cut back."""
        nodes = self.tree.tree_
        leaves = nodes.apply(X)
        if limits and limits != self.limits:
            # Nodes are numbered depth first, so a lost one descends from the last kept before it.
            kept = self.kept_under(limits)
            leaves = np.maximum.accumulate(np.arange(len(kept)) * kept)[leaves]
        return nodes.value[:, 0].take(leaves, axis=0)


def _cut_tree(tree: Any, values: Values, *, cuts_back: bool) -> Any:
    twin = with_values(tree, {name: values[name] for name in _TREE_PARAMETERS})
    if cuts_back:
        grown = _Grown(tree, _NO_LIMITS)
        if not (kept := grown.kept_under(_Limits.of(values))).all():
            twin.tree_ = pruned(tree.tree_, kept, grown.depths)
    return twin


@dataclass
class Tree(SharingRule):
    """A decision tree."""

    _grown: list[_Grown] = field(default_factory=list)

    @classmethod
    def canonical(cls, values: Values, n_features: int | None) -> Values:
        return canonical_for_trees(values, n_features)

    @classmethod
    def nested(cls, values: Values) -> Sequence[str]:
        return _LIMITS if _has_plain_limits(values) else ()

    @cached_property
    def _cuts_back(self) -> bool:
        values = self.group[0]
        is_free = not self.exact or values["random_state"] is None
        return is_free and _LIMITS[0] in self.nested(values)

    def order(self, values: Values) -> Any:
        limits = _Limits.of(values)
        return -limits.depth, limits.split, -_count_trees(values)

    def fit(self, estimator: Any, values: Values) -> tuple[Any, float]:
        if self._cuts_back:
            check_trees_can_be_pruned()
        self._grown = []
        self._grown = self._grow(estimator, values)
        return estimator, sum(grown.seconds for grown in self._grown)

    def _grow(self, estimator: Any, values: Values) -> list[_Grown]:
        _, seconds = SharingRule.fit(self, estimator, values)
        trees, limits = getattr(estimator, "estimators_", [estimator]), _Limits.of(values)
        return [_Grown(tree, limits, seconds / len(trees)) for tree in trees]

    def covers(self, model: Any, values: Values) -> bool:
        limits, n_trees = _Limits.of(values), _count_trees(values)
        if n_trees > len(self._grown):
            return False
        if self._cuts_back:
            return self._grown[0].limits.allow(limits)
        return all(grown.is_same_under(limits) for grown in self._grown[:n_trees])

    def cut(self, model: Any, values: Values) -> Any:
        return _cut_tree(model, values, cuts_back=self._cuts_back)

    @cached_property
    def _X_test(self) -> Any:
        return check_array(
            self.sides.test.X, accept_sparse="csr", dtype=np.float32, ensure_all_finite=False
        )

    def _check_test_rows(self, model: Any) -> None:
        """Let a model of one tree refuse what scikit-learn would refuse."""

        def check() -> None:
            single = copy(model)
            if hasattr(model, "estimators_"):
                single.estimators_ = model.estimators_[:1]
            self.respond(single, "apply")

        names = "criterion", "splitter", "monotonic_cst"  # they decide whether NaN is allowed
        self.prepare((type(model), *(repr(getattr(model, name, None)) for name in names)), check)

    def predictions(self, model: Any) -> Predictions:
        if model.n_outputs_ > 1:
            return lambda values, method: None
        trees, classifies = self._grown, is_classifier(model)
        sums: dict[int, Any] = {}
        summed_under = None

        def respond(values: Values, method: str) -> Any:
            nonlocal summed_under
            if method not in ("predict", "predict_proba"):
                return None
            self._check_test_rows(model)
            limits = _Limits.of(values) if self._cuts_back else None
            if limits != summed_under:
                sums.clear()
                summed_under = limits
            n_trees = _count_trees(values)
            done = max((size for size in sums if size <= n_trees), default=0)
            total = sums.get(done, 0.0)
            for grown in trees[done:n_trees]:  # in the forest's own order, for the same rounding
                total = total + grown.predict(self._X_test, limits)
            if len(sums) == _SUMS_KEPT:
                sums.popitem()
            sums[n_trees] = total
            mean = total / n_trees
            if method == "predict_proba":
                return mean
            return model.classes_.take(mean.argmax(axis=1)) if classifies else mean[:, 0]

        return respond


def _count_trees(values: Values) -> int:
    return values.get("n_estimators", 1)


@dataclass
class Forest(Tree):
    """A forest, whose trees are reused one by one."""

    size = "n_estimators"

    _recent: deque[list[_Grown]] = field(default_factory=lambda: deque(maxlen=_FORESTS_KEPT))

    @classmethod
    def nested(cls, values: Values) -> Sequence[str]:
        # An out-of-bag score belongs to the whole forest and cannot be cut down.
        if values["oob_score"] is not False or not is_count(values["n_estimators"]):
            return ()
        return (*Tree.nested(values), "n_estimators")

    def _grow(self, estimator: Any, values: Values) -> list[_Grown]:
        n_trees, limits = values["n_estimators"], _Limits.of(values)
        if not self.nested(values) or n_trees < _FEWEST_TO_GROW_SINGLY:
            return super()._grow(estimator, values)
        seed = deepcopy(estimator.random_state)
        estimator.n_estimators = 1  # which checks the parameters and the data
        (first,) = super()._grow(estimator, values)
        estimator.n_estimators = n_trees
        if not (grower := TreeGrower.like(estimator, self.sides.train)):
            estimator.random_state = seed
            return super()._grow(estimator, values)
        seeds = check_random_state(seed).randint(np.iinfo(np.int32).max, size=n_trees)
        if seed is not None and seeds[0] != first.tree.random_state:
            raise RuntimeError("This version of scikit-learn seeds its trees in another way.")

        grown = {0: first}
        for forest in self._recent:
            for position, earlier in enumerate(forest[:n_trees]):
                if position not in grown and earlier.is_same_under(limits):
                    grown[position] = earlier
        missing = [position for position in range(n_trees) if position not in grown]
        start = perf_counter()
        trees = grower.grow(seeds[missing].tolist())
        seconds = (perf_counter() - start) / max(1, len(trees))
        for position, tree in zip(missing, trees, strict=True):
            grown[position] = _Grown(tree, limits, seconds)
        forest = [grown[position] for position in range(n_trees)]
        estimator.estimators_ = [each.tree for each in forest]
        if not self._cuts_back:
            self._recent.append(forest)
        return forest

    def cut(self, model: Any, values: Values) -> Any:
        twin = with_values(model, values)
        twin.estimators_ = [
            _cut_tree(tree, values, cuts_back=self._cuts_back)
            for tree in model.estimators_[: twin.n_estimators]
        ]
        return twin
