"""The run's copy in W&B. A fault here never costs the run its results."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import wandb

from toposom.errors import InputError, explained
from toposom.progress import notice
from toposom.report.tables import Table


def require_login() -> None:
    """Without ever prompting."""
    try:
        found = wandb.login(prompt=False, verify=False)
    except wandb.errors.UsageError:
        found = False
    if not found:
        raise InputError("W&B has no API key. Run `wandb login`, or set WANDB_API_KEY.")


class Tracker:
    def __init__(self, settings: Mapping[str, Any], folder: Path, **identity: Any) -> None:
        """`identity` is passed to wandb.init: name, group, job_type, config."""
        self.failure: str | None = None
        self._run: Any = None
        with self._guarded():
            self._start(settings, folder, identity)
        if self._run is None and settings["mode"] == "online":
            notice("Logging offline instead; `wandb sync` can upload the run later.")
            with self._guarded():
                self._start({**settings, "mode": "offline"}, folder, identity)

    def log(
        self,
        values: Mapping[str, float | None],
        images: Mapping[str, Path] | None = None,
        epoch: int | None = None,
    ) -> None:
        with self._guarded():
            row: dict[str, Any] = {key: wandb.Image(str(p)) for key, p in (images or {}).items()}
            self._run.log({**values, **row} | ({} if epoch is None else {"epoch": epoch}))

    def log_page(self, page: Path, table: Table) -> None:
        with self._guarded():
            rows = wandb.Table(list(table.columns), [list(row) for row in table.rows])
            self._run.log({"report": wandb.Html(page, inject=False), "scorecard": rows})

    def finish(self, succeeded: bool) -> None:
        """Always called: otherwise the jobs of a multirun merge into one W&B run."""
        with self._guarded():
            self._run.finish(exit_code=0 if succeeded else 1)

    def _start(self, settings: Mapping[str, Any], folder: Path, identity: dict[str, Any]) -> None:
        options = wandb.Settings(
            mode=settings["mode"],
            silent=settings["mode"] != "online",
            console="off",
            init_timeout=settings["timeout"],
            finish_timeout=10 * settings["timeout"],
            finish_timeout_raises=True,
        )
        wandb.setup(options)
        if settings["mode"] == "online":
            require_login()
        named = {key: settings.get(key) for key in ("project", "entity", "name", "group", "tags")}
        identity = identity | {key: value for key, value in named.items() if value}
        self._run = wandb.init(dir=folder, settings=options, reinit="create_new", **identity)
        self._run.define_metric("*", step_metric="epoch")

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self.failure is None:
                self.failure = explained(error)
                notice(f"W&B failed: {self.failure}")
