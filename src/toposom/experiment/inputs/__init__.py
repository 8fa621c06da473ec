"""From a config to what a run reads, all checked before any long work."""
