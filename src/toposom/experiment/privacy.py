"""Libraries' own reporting, which the commands turn off unless the user has set it."""

import os


def forbid_telemetry() -> None:
    """Call it before wandb or huggingface_hub is imported."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
