"""The config: its schema, its presets, and what Hydra knows of a command."""
