"""The steps of ``DDWUBSelector.fit``: plan the search, run it, and certify its winner."""

from .certifying import conclude
from .holdout import run_search
from .inputs import FitArguments, add_routes, route_score
from .plan import plan_search
from .results import fitted_attributes
from .settings import Settings
