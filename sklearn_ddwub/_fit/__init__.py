"""The steps of ``DDWUBSelector.fit``: plan the search, run it, and certify its winner."""

from .attributes import fitted_attributes
from .certifying import certify_winner, objections_to
from .holdout import run_search
from .inputs import FitArguments, add_routes, route_score
from .plan import plan_search
from .settings import Settings
