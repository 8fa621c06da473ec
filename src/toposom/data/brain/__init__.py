"""Brain RDMs: reading them, and joining their rows to images and their scans to people."""
