"""The steps of ``DDWUBSelector.fit``: plan the search, run it, and certify its winner."""

from .inputs import FitArguments, add_routes, route_score
from .plan import plan_search
from .selection import certify_winner, fitted_attributes, objections_to, run_search
from .settings import Settings
