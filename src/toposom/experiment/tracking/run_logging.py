"""The start and the end of a job in its loggers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from pytorch_lightning.loggers import Logger, WandbLogger

from toposom.experiment.config.hydra_job import MAX_NAME
from toposom.experiment.tracking.dashboard import logged_config
from toposom.experiment.tracking.loggers import GuardedWandbLogger, finish, log_media
from toposom.report.tables import motif_table
from toposom.results import Results
from toposom.runs.folder import RunFolder
from toposom.runs.record import RunRecord


@contextmanager
def logging_started(loggers: Sequence[Any], record: RunRecord, sweep: str | None) -> Iterator[None]:
    """Gives the loggers the run's config. If an error follows, their runs end as failed."""
    config = logged_config(record)
    try:
        for logger in loggers:
            if isinstance(logger, GuardedWandbLogger):
                name = record.name[:MAX_NAME]
                logger.describe(name=name, group=sweep, job_type=record.command, config=config)
            else:
                logger.log_hyperparams(config)
        yield
    except BaseException:
        finish(loggers, succeeded=False)
        raise


def finish_logging(
    loggers: Sequence[Logger], folder: RunFolder, record: RunRecord, results: Results
) -> RunRecord:
    """Sends W&B the scorecard and the report of a stored run, and ends the loggers' runs.

    Returns:
        The run's record. If W&B failed, it says so, in the folder too.
    """
    media: dict[str, Any] = {"scorecard": motif_table(results)}
    if folder.report.exists():
        media["report"] = folder.report
    for logger in loggers:
        if isinstance(logger, WandbLogger):
            log_media(logger, media, {})
    if failure := finish(loggers, succeeded=not record.failures):
        record = replace(record, status="partial", failures=record.failures | {"W&B": failure})
        folder.write_record(record)
    return record
