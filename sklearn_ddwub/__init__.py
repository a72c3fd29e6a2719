"""Model selection with a finite-sample bound on the true risk of the chosen model."""
