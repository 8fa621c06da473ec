"""Many runs, sorted into conditions whose runs differ in nothing but the seed."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from natsort import natsorted

from toposom.arrays import Array
from toposom.errors import InputError, listed
from toposom.run_folder import Record, RunFolder, essentials

ABSENT = "–"


@dataclass(frozen=True, eq=False)
class Run:
    folder: RunFolder
    record: Record

    @cached_property
    def metrics(self) -> dict[str, float | None]:
        return self.folder.metrics()

    @cached_property
    def dprime_maps(self) -> dict[str, Array]:
        """By SET/CONTRAST."""
        maps = self.folder.arrays("/dprime")
        return {key.removesuffix("/dprime"): values for key, values in maps.items()}

    @property
    def seed(self) -> int:
        return self.record.config["seed"]

    @property
    def is_untrained(self) -> bool:
        backbone = self.record.config["backbone"]
        return not backbone["pretrained"] and backbone["weights"] is None

    @cached_property
    def settings(self) -> dict[str, str]:
        """All that can change results, but the seed. A group comes before its own keys."""
        record, config = self.record, essentials(self.record.config)
        groups = {name: choice for name, choice in record.choices.items() if name != "experiment"}
        groups |= {name: ",".join(config.get(name, {})) for name in ("stimuli", "analyses")}
        # A checkpoint's path and digest say no more than the settings and seed that it brings.
        digests = {f"{k}.digest": v[:12] for k, v in record.digests.items() if k != "checkpoint"}
        plain = {k: v for k, v in _flat(config) if k not in ("seed", "checkpoint")}
        return groups | plain | digests | {"toposom version": record.versions["toposom"]}


@dataclass(frozen=True)
class Condition:
    values: Mapping[str, str]
    runs: Sequence[Run]

    @property
    def label(self) -> str:
        return ", ".join(self.values.values()) or self.runs[0].settings["backbone"]


@dataclass(frozen=True)
class Study:
    factors: Sequence[str]
    unswept: Sequence[str]
    """Those of the factors that no sweep named."""
    conditions: Sequence[Condition]
    problems: Mapping[str, str]
    """By folder: runs that failed, wholly or in part, or were left out."""


def read_study(folders: Sequence[Path]) -> Study:
    runs, problems = _find_runs(folders)
    swept = list(dict.fromkeys(key for run in runs for key in run.record.swept))
    factors = _factors(runs, swept)
    grouped: dict[tuple[str, ...], dict[int, Run]] = defaultdict(dict)
    for run in runs:
        seeds = grouped[_values(run, factors)]
        kept, *repeats = sorted(
            filter(None, [seeds.get(run.seed), run]), key=lambda r: r.record.status != "complete"
        )
        seeds[run.seed] = kept
        problems |= {
            str(r.folder.path): f"left out: it repeats {kept.folder.path}" for r in repeats
        }
    conditions = [
        Condition(dict(zip(factors, values, strict=True)), [seeds[s] for s in sorted(seeds)])
        for values, seeds in grouped.items()
    ]
    return Study(factors, [key for key in factors if key not in swept], conditions, problems)


def _find_runs(folders: Sequence[Path]) -> tuple[list[Run], dict[str, str]]:
    if missing := [folder for folder in folders if not folder.is_dir()]:
        raise InputError(f"There is no folder {listed(missing)}.")
    paths = {p.parent.resolve(): p.parent for f in folders for p in natsorted(f.rglob("run.json"))}
    runs, problems = [], {}
    for path in paths.values():
        try:
            run = Run(RunFolder(path), RunFolder(path).record())
            record = run.record
            if record.status != "complete":
                causes = "".join(f"; {name}: {why}" for name, why in record.failures.items())
                problems[str(path)] = f"{record.name}: {record.status}{causes}"
            if record.has_results and (run.metrics or run.dprime_maps):
                runs.append(run)
        except InputError as error:
            problems[str(path)] = str(error)
    if not runs:
        causes = "".join(f"\n{path}: {why}" for path, why in problems.items())
        raise InputError(f"There is no finished run in {listed(folders)}.{causes}")
    return runs, problems


def _factors(runs: Sequence[Run], swept: Sequence[str]) -> list[str]:
    """The settings that differ, less those that nobody set and that follow from their group."""
    keys = dict.fromkeys([*swept, *(key for run in runs for key in run.settings)])
    factors: list[str] = []
    for key in keys:
        group = key.split(".")[0]
        related = [factor for factor in factors if factor.split(".")[0] == group]
        was_set = {run.record.overrides.get(key) for run in runs}
        if len(was_set) > 1 or key in swept:
            related = []
        combinations = {_values(run, [*related, key]) for run in runs}
        if len(combinations) > len({_values(run, related) for run in runs}):
            factors.append(key)
    return factors


def _values(run: Run, keys: Sequence[str]) -> tuple[str, ...]:
    return tuple(run.settings.get(key, ABSENT) for key in keys)


def _flat(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value if isinstance(value, str) else json.dumps(value)
