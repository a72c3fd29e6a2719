"""What a score is, and how each family of scores is measured."""

from .arrays import Array, Response, as_values, dense, has_fractions, positions, sorted_classes
from .base import Criterion, CustomLoss, Loss, check_limit, check_range
from .classification import BrierLoss, CostMatrix, LogLoss, TopKLoss, ZeroOneLoss
from .diagnostic import SCORE_FUNCTIONS, as_scorer, for_sklearn
from .errors import are_same_errors, error_quantile_upper
from .given import CountedErrors, GivenErrors, GivenResults
from .groups import RANDOM_SEED, digest_predictions
from .identity import best_if_measured
from .measurements import Count, ErrorCount, Kind, MeanLoss, Measurement, Share
from .metrics import RandomisedLimits
from .objective import Objective, choose_objective
from .regression import AbsoluteError, PercentageError, SquaredError, ToleranceLoss
from .regression_scores import CappedR2
from .score import Score
from .scorers import MULTILABEL_SCORES, PositiveLabelError, in_units_of, refusal
from .terms import Terms
