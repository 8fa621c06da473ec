"""One question a file. Each analysis takes Evidence and returns Findings."""
