"""Feature extraction and its on-disk cache."""
