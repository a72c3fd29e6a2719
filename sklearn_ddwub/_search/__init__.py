"""Fitting and scoring candidates. Nothing here knows about bounds."""
