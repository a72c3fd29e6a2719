"""XGBoost, LightGBM and CatBoost: fewer rounds are the start of more. None of them is imported."""

from collections.abc import Sequence
from typing import Any

from ..candidates import Configuration
from .rule import Predictions, SharingRule, Values, is_among, is_count

_STAGED = ("predict", "predict_proba")


class _Booster(SharingRule):
    """These libraries take any keyword as a parameter, which only ``get_params`` then reports.

    Without a seed they use a fixed one, so a fit always repeats.
    """

    can_cut = False

    @staticmethod
    def values(configuration: Configuration) -> Values:
        return {**configuration.template.get_params(deep=False), **configuration.overrides}

    def first_rounds(self, values: Values) -> dict[str, Any]:
        """Give the arguments with which ``predict`` stops after a candidate's rounds."""
        raise NotImplementedError

    def predictions(self, model: Any) -> Predictions:
        if not self.nested(self.group[0]):
            return super().predictions(model)
        return lambda values, method: (
            self.respond(model, method, **self.first_rounds(values)) if method in _STAGED else None
        )


_XGBOOST_NOT_ADDITIVE = (
    *("early_stopping_rounds", "callbacks", "process_type", "updater"),
    *("rate_drop", "one_drop", "skip_drop"),
)


class XGBoost(_Booster):
    """XGBoost's trees."""

    size = "n_estimators"

    @classmethod
    def nested(cls, values: Values) -> Sequence[str]:
        additive = is_among(values["booster"], None, "gbtree") and all(
            values.get(name) is None for name in _XGBOOST_NOT_ADDITIVE
        )
        return super().nested(values) if additive else ()

    def first_rounds(self, values: Values) -> dict[str, Any]:
        return {"iteration_range": (0, int(values["n_estimators"]))}


_LIGHTGBM_OVERRIDING = frozenset(
    [
        *("num_iterations", "num_iteration", "n_iter", "num_tree", "num_trees", "max_iter"),
        *("num_round", "num_rounds", "nrounds", "num_boost_round"),
        *("early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change"),
        *("num_leaf", "max_leaves", "max_leaf", "max_leaf_nodes", "histogram_pool_size"),
        *("boosting", "boost", "config", "config_file"),
    ]
)
_LIGHTGBM_MOST_LEAVES = 131_072


class LightGBM(_Booster):
    """LightGBM's gradient-boosted trees."""

    size = "n_estimators"

    @staticmethod
    def _is_plain(values: Values) -> bool:
        repeats = all(is_among(values.get(name), None, "cpu") for name in ("device", "device_type"))
        is_additive = is_among(values["boosting_type"], "gbdt")
        return repeats and is_additive and _LIGHTGBM_OVERRIDING.isdisjoint(values)

    @classmethod
    def canonical(cls, values: Values, n_features: int | None) -> Values:
        leaves, depth = values["num_leaves"], values["max_depth"]
        valid = is_count(leaves, 2) and leaves <= _LIGHTGBM_MOST_LEAVES and is_count(depth)
        if not (valid and cls._is_plain(values)):
            return {}
        return {"num_leaves": int(min(leaves, 2 ** min(int(depth), 20)))}

    @classmethod
    def nested(cls, values: Values) -> Sequence[str]:
        return super().nested(values) if cls._is_plain(values) else ()

    def covers(self, model: Any, values: Values) -> bool:
        # A round that finds no split adds no tree, and then it is unknown which rounds did.
        return model.n_estimators_ == model.n_estimators

    def first_rounds(self, values: Values) -> dict[str, Any]:
        return {"num_iteration": int(values["n_estimators"])}


_CATBOOST_SIZES = ("iterations", "n_estimators", "num_boost_round", "num_trees")
# Many other parameters rescale earlier trees, stop early, or have defaults that depend on the size.
_CATBOOST_ADDITIVE = frozenset(
    [
        *_CATBOOST_SIZES,
        *("learning_rate", "eta", "depth", "max_depth", "l2_leaf_reg", "reg_lambda"),
        *("loss_function", "objective", "eval_metric", "leaf_estimation_iterations"),
        *("border_count", "max_bin", "random_strength", "bagging_temperature", "bootstrap_type"),
        *("subsample", "rsm", "colsample_bylevel", "min_data_in_leaf", "min_child_samples"),
        *(
            "grow_policy",
            "max_leaves",
            "num_leaves",
            "nan_mode",
            "cat_features",
            "one_hot_max_size",
        ),
        *("class_weights", "auto_class_weights", "scale_pos_weight", "random_seed", "random_state"),
        *("thread_count", "verbose", "silent", "logging_level", "allow_writing_files", "train_dir"),
    ]
)
_CATBOOST_SHORT = 200  # below this many rounds, it chooses cheaper defaults


class CatBoost(_Booster):
    """CatBoost with a given learning rate; without one, it derives the rate from the size."""

    @classmethod
    def nested(cls, values: Values) -> Sequence[str]:
        sizes = [name for name in _CATBOOST_SIZES if name in values]
        has_rate = values.get("learning_rate") or values.get("eta")
        additive = has_rate and _CATBOOST_ADDITIVE.issuperset(values)
        return sizes if additive and len(sizes) == 1 and is_count(values[sizes[0]]) else ()

    @property
    def size(self) -> str | None:  # type: ignore[override]
        return next(iter(self.nested(self.group[0])), None)

    def covers(self, model: Any, values: Values) -> bool:
        assert self.size
        rounds, fitted = values[self.size], model.get_params()[self.size]
        fixed = values.get("leaf_estimation_iterations") and values.get("cat_features") is None
        same_defaults = fixed or (rounds < _CATBOOST_SHORT) == (fitted < _CATBOOST_SHORT)
        return bool(same_defaults) and model.tree_count_ == fitted

    def first_rounds(self, values: Values) -> dict[str, Any]:
        assert self.size
        return {"ntree_end": int(values[self.size])}
