"""Steer the split, which moves with the targets."""

from sklearn.dummy import DummyClassifier

from sklearn_ddwub import DDWUBSelector


def seed_that_holds_out(X, y, *, all_of=(), none_of=()):
    """Find a `random_state` that puts these rows of a classification on the wanted sides."""
    for seed in range(1000):
        search = DDWUBSelector(DummyClassifier(), random_state=seed).fit(X, y)
        held_out = set(search.holdout_indices_)
        if held_out.issuperset(all_of) and held_out.isdisjoint(none_of):
            return seed
    raise AssertionError("No seed gives such a split.")
