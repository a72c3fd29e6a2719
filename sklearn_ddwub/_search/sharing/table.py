"""Which rule applies to which estimator.

Classes go by their package and name. So no optional library is imported, and a subclass, which may
behave in any way, has no rule.
"""

from . import boosters, ensembles, iterative, neighbors, steps, svm, thresholds, trees
from .rule import SharingRule, StepRule

RULES: dict[str, type[SharingRule]] = {
    "catboost.CatBoostClassifier": boosters.CatBoost,
    "catboost.CatBoostRegressor": boosters.CatBoost,
    "lightgbm.LGBMClassifier": boosters.LightGBM,
    "lightgbm.LGBMRegressor": boosters.LightGBM,
    "sklearn.AdaBoostClassifier": ensembles.AdaBoostVotes,
    "sklearn.AdaBoostRegressor": ensembles.Ensemble,
    "sklearn.BaggingClassifier": ensembles.Bagging,
    "sklearn.BaggingRegressor": ensembles.Bagging,
    "sklearn.DecisionTreeClassifier": trees.Tree,
    "sklearn.DecisionTreeRegressor": trees.Tree,
    "sklearn.ElasticNet": iterative.Iterative,
    "sklearn.ExtraTreeClassifier": trees.Tree,
    "sklearn.ExtraTreeRegressor": trees.Tree,
    "sklearn.ExtraTreesClassifier": trees.Forest,
    "sklearn.ExtraTreesRegressor": trees.Forest,
    "sklearn.FixedThresholdClassifier": thresholds.Thresholds,
    "sklearn.GradientBoostingClassifier": ensembles.GradientBoosting,
    "sklearn.GradientBoostingRegressor": ensembles.GradientBoosting,
    "sklearn.HistGradientBoostingClassifier": ensembles.HistogramBoosting,
    "sklearn.HistGradientBoostingRegressor": ensembles.HistogramBoosting,
    "sklearn.KNeighborsClassifier": neighbors.Neighbors,
    "sklearn.KNeighborsRegressor": neighbors.Neighbors,
    "sklearn.Lasso": iterative.Iterative,
    "sklearn.LinearSVC": iterative.Iterative,
    "sklearn.LinearSVR": iterative.Iterative,
    "sklearn.LogisticRegression": iterative.Logistic,
    "sklearn.MLPClassifier": iterative.Perceptrons,
    "sklearn.MLPRegressor": iterative.Perceptrons,
    "sklearn.NuSVC": svm.SupportVectorVotes,
    "sklearn.NuSVR": svm.SupportVectors,
    "sklearn.RandomForestClassifier": trees.Forest,
    "sklearn.RandomForestRegressor": trees.Forest,
    "sklearn.SGDClassifier": iterative.Iterative,
    "sklearn.SGDRegressor": iterative.Iterative,
    "sklearn.SVC": svm.SupportVectorVotes,
    "sklearn.SVR": svm.SupportVectors,
    "xgboost.XGBClassifier": boosters.XGBoost,
    "xgboost.XGBRegressor": boosters.XGBoost,
}

STEP_RULES: dict[str, type[StepRule]] = {
    "sklearn.CountVectorizer": steps.Terms,
    "sklearn.SelectKBest": steps.ScoredFeatures,
    "sklearn.SelectPercentile": steps.ScoredFeatures,
    "sklearn.TfidfVectorizer": steps.Terms,
}
