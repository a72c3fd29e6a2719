"""Fit and score candidates on splits. Nothing here knows of bounds."""

from .candidates import (
    DEFAULT_N_ITER,
    Candidate,
    Configuration,
    Family,
    brief_name,
    class_name,
    is_single,
    list_candidates,
    list_families,
    one_of_each_structure,
)
from .data import (
    Data,
    Indices,
    Rows,
    Split,
    TrainTest,
    copy_rows,
    count_rows,
    take_columns,
    take_rows,
)
from .evaluation import Evaluator, Measure, Sharing
from .keeper import Contest, Keeper, ModelKeeper, NoContest, OpenContest, RankedContest
from .models import Fitted, describe, fit_on
from .parallel import Workers, check_can_time_out
from .results import (
    CERTIFIED_LOSS,
    NoCandidateError,
    Result,
    Results,
    failure_reasons,
    informative_splits,
    metric_names,
    raise_if_all_failed,
    tabulate,
    warn_of_failures,
)
from .scoring import SINGLE, Scoring, checked_scores, usual_metric
from .search import Progress, Search
from .sharing import fit_after_steps
from .tasks import Task
