"""What a run stores, and reading it again: its folder, its record and its checkpoint."""
