"""From the categories and contrasts that a set's YAML declares to masks over its images."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from natsort import natsorted

from toposom.arrays import Array
from toposom.data.image_set import Contrast
from toposom.data.names import fold, fold_label
from toposom.errors import InputError, suggestion

REST = "rest"


def select(labels: Mapping[str, Array], selector: Any) -> Array:
    """The images that match `{column: values, ...}`. Bare values are of the column `label`."""
    wanted = selector if isinstance(selector, Mapping) else {"label": selector}
    matches = []
    for column, values in wanted.items():
        present = np.array([fold_label(label) for label in _column(labels, column)])
        choices = [_label(present, column, value) for value in _as_list(values)]
        matches.append(np.isin(present, choices))
    mask = np.all(matches, axis=0)
    if not (wanted and mask.any()):
        raise InputError(f"No image has all of the labels {selector}.")
    return mask


def make_categories(labels: Mapping[str, Array], declared: Any) -> dict[str, Array]:
    """`declared` maps names to selectors, or names the column whose values are the categories."""
    if isinstance(declared, Mapping):
        return _disjoint("The categories", {str(k): select(labels, v) for k, v in declared.items()})
    column = _column(labels, declared)
    return {str(value): column == value for value in natsorted(set(column) - {""})}


def make_contrasts(
    labels: Mapping[str, Array], categories: Mapping[str, Array], declared: Mapping[str, Any]
) -> dict[str, Contrast]:
    contrasts = {}
    if len(categories) > 1:
        categorized = np.any(list(categories.values()), axis=0)
        for name, mask in categories.items():
            contrasts[name] = Contrast({name: mask, f"not {name}": categorized & ~mask})
    for name, conditions in declared.items():
        contrasts[str(name)] = _contrast(labels, str(name), conditions)
    return contrasts


def _contrast(labels: Mapping[str, Array], name: str, conditions: Any) -> Contrast:
    if not isinstance(conditions, Mapping) or len(conditions) < 2:
        raise InputError(
            f"Contrast {name!r} needs two or more conditions, as in "
            "{animals: [cat, dog], objects: rest}."
        )
    named = {key: select(labels, value) for key, value in conditions.items() if value != REST}
    rest = ~np.any(list(named.values()), axis=0)
    if len(named) < len(conditions) and not (named and rest.any()):
        raise InputError(f"Contrast {name!r} leaves no image for {REST!r}.")
    if len(named) < len(conditions):
        selectors = (value for value in conditions.values() if value != REST)
        for column in {c for s in selectors for c in (s if isinstance(s, Mapping) else ["label"])}:
            if blank := int((_column(labels, column)[rest] == "").sum()):
                raise InputError(
                    f"{blank} image(s) have no {column}, and would count as {REST!r} in {name!r}. "
                    "Label them, or name both conditions."
                )
    masks = {str(key): named.get(key, rest) for key in conditions}
    return Contrast(_disjoint(f"The conditions of {name!r}", masks))


def _disjoint(what: str, masks: dict[str, Array]) -> dict[str, Array]:
    if shared := int(np.sum(np.sum(list(masks.values()), axis=0) > 1)):
        raise InputError(f"{what} share {shared} image(s). Give each image to one at most.")
    return masks


def _column(labels: Mapping[str, Array], name: object) -> Array:
    if fold(name) not in labels:
        hint = suggestion(name, labels) if labels else "Use subfolders or a manifest."
        raise InputError(f"The images have no label column {name!r}. {hint}")
    return labels[fold(name)]


def _label(present: Array, column: object, value: object) -> str:
    # YAML reads an unquoted yes or no as a boolean.
    spellings = {"True": ["true", "yes"], "False": ["false", "no"]}.get(
        repr(value), [fold_label(value)]
    )
    for spelling in spellings:
        if spelling in present:
            return spelling
    known = sorted(set(present) - {""})
    raise InputError(f"No image has {column} = {value!r}. {suggestion(spellings[0], known)}")


def _as_list(values: Any) -> list[Any]:
    return list(values) if isinstance(values, list | tuple) else [values]
