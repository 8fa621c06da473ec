"""Many runs, sorted into conditions that differ only in seed, and models that also have layers."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

from natsort import natsorted

from toposom.comparison.labels import ABSENT, renamed
from toposom.errors import InputError, listed
from toposom.report.run import Run, open_run
from toposom.runs.folder import RunFolder, find_run_folders
from toposom.runs.record import UNNAMED_PRESETS, RunRecord, essentials, flattened
from toposom.utils.progress import progress

LAYER, SHAPE = "layer", "map.fitted_shape"
Settings: TypeAlias = Mapping[Run, dict[str, str]]


@dataclass(frozen=True, eq=False)
class Condition:
    """Runs that differ in nothing but the seed."""

    label: str
    values: Mapping[str, str]
    runs: Sequence[Run]

    @property
    def layer(self) -> str:
        return layer_of(self.runs[0])

    @property
    def is_untrained(self) -> bool:
        backbone = self.runs[0].record.config["backbone"]
        return bool(backbone) and not backbone["pretrained"] and backbone["weights"] is None


@dataclass(frozen=True, eq=False)
class Model:
    """Conditions that differ only in their layer and in the shape that their maps took from it."""

    label: str
    conditions: Sequence[Condition]

    @property
    def runs(self) -> list[Run]:
        return [run for condition in self.conditions for run in condition.runs]

    @property
    def networks(self) -> Sequence[Run]:
        """A run for each of its networks. Only fine-tuning gives each seed a network of its own."""
        seeds = self.conditions[0].runs
        return seeds if seeds[0].record.config.get("finetune") else seeds[:1]


@dataclass(frozen=True, eq=False)
class Study:
    factors: Sequence[str]
    unswept: Sequence[str]
    """Those of the factors that no sweep named."""
    models: Sequence[Model]
    problems: Mapping[str, str]
    """By folder: runs that failed, wholly or in part, or were left out."""
    names: Mapping[str, str]
    """The user's labels, by the label or value that each replaces."""

    @property
    def conditions(self) -> list[Condition]:
        return [condition for model in self.models for condition in model.conditions]

    @property
    def runs(self) -> list[Run]:
        return [run for model in self.models for run in model.runs]


def layer_of(run: Run) -> str:
    return str(run.record.config.get(LAYER) or "")


def read_study(folders: Sequence[Path], names: Mapping[str, str] | None = None) -> Study:
    """All runs under the folders. `names` replace labels or the values that they are made of."""
    runs, problems = _find_runs(folders)
    settings = {run: _settings(run.record) for run in runs}
    if all("responses" in own for own in settings.values()):  # The files name the models.
        for own in settings.values():
            own.pop("backbone", None)
    _restore_pools(settings)
    _tell_checkpoints_apart(settings)
    swept = list(dict.fromkeys(key for run in runs for key in run.record.swept))
    factors = _factors(settings, swept)
    grouped: dict[tuple[str, ...], dict[int, Run]] = defaultdict(dict)
    for run in runs:
        seeds = grouped[_values(settings[run], factors)]
        both = filter(None, [seeds.get(run.seed), run])
        kept, *repeats = sorted(both, key=lambda twin: twin.record.status != "complete")
        seeds[run.seed] = kept
        problems |= {
            str(repeat.folder): f"left out: it repeats {kept.folder}" for repeat in repeats
        }
    conditions = [
        Condition("", dict(zip(factors, values, strict=True)), [seeds[s] for s in sorted(seeds)])
        for values, seeds in grouped.items()
    ]
    models = _models(conditions, [k for k in factors if k not in (LAYER, SHAPE)], names or {})
    return Study(factors, [k for k in factors if k not in swept], models, problems, names or {})


def _models(
    conditions: Sequence[Condition], keys: Sequence[str], names: Mapping[str, str]
) -> list[Model]:
    """One for each combination of the `keys`, with its conditions labelled and in depth order."""
    grouped = defaultdict(list)
    for condition in conditions:
        grouped[_values(condition.values, keys)].append(condition)
    record = conditions[0].runs[0].record
    alone = Path(record.model.split(",")[0]).name or record.choices.get("backbone", "model")
    labels = renamed([dict(zip(keys, values, strict=True)) for values in grouped], alone, names)
    models = []
    for label, group in zip(labels, grouped.values(), strict=True):
        labelled = []
        for member in sorted(group, key=lambda condition: condition.runs[0].record.depth or 0):
            parts = [label if keys else ABSENT, *_values(member.values, (LAYER, SHAPE))]
            text = ", ".join(part for part in parts if part != ABSENT)
            labelled.append(replace(member, label=text or label))
        models.append(Model(label, labelled))
    return models


def _find_runs(folders: Sequence[Path]) -> tuple[list[Run], dict[str, str]]:
    if missing := [folder for folder in folders if not folder.is_dir()]:
        raise InputError(f"There is no folder {listed(missing)}.")
    paths = {p.resolve(): p for folder in folders for p in natsorted(find_run_folders(folder))}
    runs, problems = [], {}
    for path in progress(paths.values(), "Reading", "run"):
        try:
            run = open_run(path)
            RunFolder(path).check_files(run.found)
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
    if groups.get("backbone") in UNNAMED_PRESETS and record.model:
        groups["backbone"] = record.model.split(",")[0]
    groups |= {name: ",".join(config.get(name) or {}) for name in ("stimuli", "analyses")}
    plain = {
        k: v if isinstance(v, str) else json.dumps(v)
        for k, v in flattened(config).items()
        if v is not None
    }
    # A checkpoint's path and digest say no more than the settings and seed that it brings.
    plain = {key: value for key, value in plain.items() if key not in ("seed", "checkpoint")}
    digests = {f"{k}.digest": v[:12] for k, v in record.digests.items() if k != "checkpoint"}
    if config.get("responses") and not config.get("positions"):  # One file holds both.
        digests.pop("positions.digest", None)
    shape = {SHAPE: " × ".join(map(str, record.map_shape))} if record.map_shape else {}
    versions = {f"{k}.version": f"version {v}"[:20] for k, v in record.method_versions.items()}
    # Formats 1 and 2 have no versions of methods. Only their code and release tell them apart.
    versions = versions or {"code.version": record.versions["toposom"]}
    return groups | plain | shape | digests | versions


def _restore_pools(settings: Settings) -> None:
    """With layer=all, a layer that is a vector already records `mean`, whatever its job's pool."""
    jobs = defaultdict(list)
    for run, own in settings.items():
        if LAYER in run.record.swept and run.folder:
            asked = {key: value for key, value in run.record.overrides.items() if key != LAYER}
            jobs[run.folder.parent, json.dumps(asked)].append(own)
    for job in jobs.values():
        if len(pools := {own.get("pool", "mean") for own in job} - {"mean"}) == 1:
            for own in job:
                (own["pool"],) = pools


def _tell_checkpoints_apart(settings: Settings) -> None:
    """Different maps of the same settings and seed, such as a fit's epochs, are no repeats."""
    paths = {run: Path(p) for run in settings if (p := run.record.config.get("checkpoint"))}
    for spelled in (lambda path: ABSENT, lambda path: path.name, str):
        maps = defaultdict(set)
        for run, path in paths.items():
            settings[run]["checkpoint"] = spelled(path)
            maps[json.dumps(settings[run]), run.seed].add(run.record.digests.get("checkpoint"))
        if all(len(digests) == 1 for digests in maps.values()):
            return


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
