"""W&B as a logger that cannot cost a run its results, and its dashboard."""
