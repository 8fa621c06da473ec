"""A run's report and the comparison of runs."""
