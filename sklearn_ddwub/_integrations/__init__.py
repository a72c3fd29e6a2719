"""What other tools see of a search."""

from .mlflow import autologged
