"""Many runs, sorted into conditions whose runs differ in nothing but the seed."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from natsort import natsorted

from toposom.errors import InputError, listed
from toposom.report.run import Run, open_run
from toposom.run_record import RunRecord, essentials, flattened

ABSENT = "–"
Settings: TypeAlias = Mapping[Run, Mapping[str, str]]


@dataclass(frozen=True)
class Condition:
    values: Mapping[str, str]
    runs: Sequence[Run]

    @property
    def label(self) -> str:
        return ", ".join(self.values.values()) or self.runs[0].record.choices.get("backbone", "")

    @property
    def is_untrained(self) -> bool:
        backbone = self.runs[0].record.config["backbone"]
        return bool(backbone) and not backbone["pretrained"] and backbone["weights"] is None


@dataclass(frozen=True)
class Study:
    factors: Sequence[str]
    unswept: Sequence[str]
    """Those of the factors that no sweep named."""
    conditions: Sequence[Condition]
    problems: Mapping[str, str]
    """By folder: runs that failed, wholly or in part, or were left out."""

    @property
    def runs(self) -> list[Run]:
        return [run for condition in self.conditions for run in condition.runs]


def read_study(folders: Sequence[Path]) -> Study:
    runs, problems = _find_runs(folders)
    settings = {run: _settings(run.record) for run in runs}
    swept = list(dict.fromkeys(key for run in runs for key in run.record.swept))
    factors = _factors(settings, swept)
    grouped: dict[tuple[str, ...], dict[int, Run]] = defaultdict(dict)
    for run in runs:
        seeds = grouped[_values(settings[run], factors)]
        both = filter(None, [seeds.get(run.seed), run])
        kept, *repeats = sorted(both, key=lambda each: each.record.status != "complete")
        seeds[run.seed] = kept
        problems |= {str(each.folder): f"left out: it repeats {kept.folder}" for each in repeats}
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
            run = open_run(path)
        except InputError as error:
            problems[str(path)] = str(error)
            continue
        if run.record.status != "complete":
            problems[str(path)] = run.record.ending
        if run.found.rows:
            runs.append(run)
    if not runs:
        causes = "".join(f"\n{path}: {why}" for path, why in problems.items())
        raise InputError(f"There is no finished run in {listed(folders)}.{causes}")
    return runs, problems


def _settings(record: RunRecord) -> dict[str, str]:
    """All that can change results, but the seed. A group comes before its own keys."""
    config = essentials(record.config)
    groups = {name: choice for name, choice in record.choices.items() if name != "experiment"}
    groups |= {name: ",".join(config.get(name) or {}) for name in ("stimuli", "analyses")}
    plain = {
        k: v if isinstance(v, str) else json.dumps(v)
        for k, v in flattened(config).items()
        if v is not None
    }
    # A checkpoint's path and digest say no more than the settings and seed that it brings.
    plain = {key: value for key, value in plain.items() if key not in ("seed", "checkpoint")}
    digests = {f"{k}.digest": v[:12] for k, v in record.digests.items() if k != "checkpoint"}
    shape = {"map.fitted_shape": " × ".join(map(str, record.map_shape))} if record.map_shape else {}
    return groups | plain | shape | digests | {"code.version": record.versions["toposom"]}


def _factors(settings: Settings, swept: Sequence[str]) -> list[str]:
    """The settings that differ, less those that nobody set and that follow from their group."""
    keys = dict.fromkeys([*swept, *(key for own in settings.values() for key in own)])
    factors: list[str] = []

    def combinations(keys: Sequence[str]) -> int:
        return len({_values(own, keys) for own in settings.values()})

    for key in keys:
        related = [factor for factor in factors if factor.split(".")[0] == key.split(".")[0]]
        if key in swept or len({run.record.overrides.get(key) for run in settings}) > 1:
            related = []
        if combinations([*related, key]) > combinations(related):
            factors.append(key)
    return factors


def _values(own: Mapping[str, str], keys: Sequence[str]) -> tuple[str, ...]:
    return tuple(own.get(key, ABSENT) for key in keys)
