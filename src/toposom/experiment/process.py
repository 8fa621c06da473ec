"""Settings of the whole process, which only the commands may make."""

import io
import os
import signal
import sys
import threading


def prepare_process() -> None:
    """Call it before wandb or huggingface_hub is imported."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    # A log file on Windows may have no ρ or ′.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")


def exit_on_sigterm() -> None:
    """Left to Lightning, a terminated run would exit with 0."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
