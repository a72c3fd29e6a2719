"""What other tools see of a search."""

from .callbacks import Callbacks, CallbackSupportMixin, add_callback_routes, with_callbacks
from .mlflow import autologging
