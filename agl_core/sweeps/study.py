"""Parses and validates a study file, and expands its lists into a grid. It does not import torch."""

import itertools
import math
import os
import reprlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from agl_core.config.base import Settings
from agl_core.config.data import DEFAULT_DATA
from agl_core.config.training import TrainingOptions, get_ignored_settings
from agl_core.errors import AglError, prefix_errors
from agl_core.paths import ASSETS_DIRECTORY, expand_user_path
from agl_core.utils.files import list_files, read_limited
from agl_core.utils.toml_parsing import MAX_TOML_BYTES, ensure_list, normalise_key, normalise_keys, parse_toml

SHIPPED_STUDIES_DIRECTORY = ASSETS_DIRECTORY / "studies"
MAX_RUNS = 10_000

SETTING_KEYS = ("data", *(name for name in TrainingOptions.model_fields if name != "seed"))
BOOLEAN_KEYS = {name for name, spec in TrainingOptions.describe_settings().items() if spec.value_type is bool}
KEY_ALIASES = {"rate": "attention_rate", "t": "span", "cells": "cell"}


class PublishedAccuracy(Settings):
    """A published test accuracy and its standard deviation, in percent, to compare with a cell's."""

    percent: Annotated[float, Field(ge=0, le=100)]
    deviation: Annotated[float, Field(ge=0, le=100)] | None = None


class StudyHeading(Settings):
    """A study's metadata. It is stored in `sweep.json`."""

    title: Annotated[str, Field(max_length=200)]
    notes: Annotated[str, Field(max_length=5000)] = ""
    published_in: Annotated[str, Field(max_length=50)] = "Published"
    question: Literal["span", "division", "target"] | None = None


TOP_LEVEL_KEYS = (*StudyHeading.model_fields, "seed", "seeds", "cell")


class GridPoint(NamedTuple):
    """One combination of a study's values, before the defaults are resolved for its dataset."""

    data: str
    """A dataset's name or path, as written in the study."""
    options: TrainingOptions
    published: PublishedAccuracy | None
    location: str
    """The file name and cell number, for error messages."""


@dataclass(frozen=True)
class Study:
    """A validated study file."""

    path: Path
    heading: StudyHeading
    seeds: list[int]
    grid: list[GridPoint]


def list_shipped_studies() -> list[str]:
    """Return the names of the shipped studies: the thesis's figures, then the rest, in numerical order."""
    names = (path.stem for path in list_files(SHIPPED_STUDIES_DIRECTORY, "*.toml"))
    return sorted(names, key=lambda name: (not name.startswith("figure"), len(name), name))


def read_study(source: str | os.PathLike[str]) -> Study:
    """Read the file `source` or, if there is none, the shipped study of that name.

    Raises an `AglError` that gives the location of the first invalid key or value.
    """
    path = _find_study_file(source)
    content = read_limited(path, MAX_TOML_BYTES)
    with prefix_errors(path.name):
        document = normalise_keys(
            parse_toml(content), (*SETTING_KEYS, *TOP_LEVEL_KEYS, "published"), KEY_ALIASES
        )
        if not document:
            raise AglError("it is empty.")
        heading = _parse_heading(document, default_title=path.stem)
        seeds = _parse_seeds(document)
        blocks = _parse_cell_blocks(document)
    shared_values = {key: value for key, value in document.items() if key not in TOP_LEVEL_KEYS}
    grid: list[GridPoint] = []
    for number, block in enumerate(blocks, 1):
        location = f"{path.name}, cell {number}" if "cell" in document else path.name
        with prefix_errors(location):
            values = shared_values | _normalise_cell_block(block)
            grid += _expand_grid(values, location, max_points=MAX_RUNS // len(seeds) - len(grid))
    return Study(path, heading, seeds, grid)


def normalise_study_key(key: str) -> str:
    """Return the canonical form of `key`, which may be spelled like an option of `agl train`."""
    return normalise_key(key, KEY_ALIASES)


def _find_study_file(source: str | os.PathLike[str]) -> Path:
    if not isinstance(source, str | os.PathLike):
        raise AglError(f"A study is the path of a TOML file, not a {type(source).__name__}.")
    path = expand_user_path(source)
    if not path.is_file() and str(source) in list_shipped_studies():
        return SHIPPED_STUDIES_DIRECTORY / f"{source}.toml"
    if not path.exists():
        raise AglError(
            f"There is no file '{source}'; the shipped studies are {', '.join(list_shipped_studies())}."
        )
    return path


def _parse_heading(document: dict[str, Any], default_title: str) -> StudyHeading:
    values = {key: document[key] for key in StudyHeading.model_fields if key in document}
    if "question" in values:
        values["question"] = _normalise_value(values["question"])
    return StudyHeading.validate_values(**{"title": default_title} | values)


def _parse_seeds(document: dict[str, Any]) -> list[int]:
    if "seed" in document and "seeds" in document:
        raise AglError("give seed or seeds, not both.")
    value = document.get("seeds")
    if type(value) is int:  # isinstance would accept a bool.
        if not 1 <= value <= MAX_RUNS:
            raise AglError(f"seeds should be a list, or a count from 1 to {MAX_RUNS:,}, not {value}.")
        return list(range(value))
    if value is not None and not isinstance(value, list):
        raise AglError(f"seeds should be a list or an integer, not {reprlib.repr(value)}.")
    axis = _parse_axis("seeds", document.get("seeds", document.get("seed", 0)))
    seeds = [TrainingOptions.validate_values(seed=seed).seed for seed in axis]
    if len(set(seeds)) < len(seeds):
        raise AglError("a seed is given twice.")
    return seeds


def _parse_cell_blocks(document: dict[str, Any]) -> list[dict[str, Any]]:
    blocks = ensure_list(document.get("cell", {}))
    if not blocks or not all(isinstance(block, dict) for block in blocks):
        raise AglError("cell should be a block that begins with [[cell]].")
    if "published" in document and len(blocks) > 1:
        raise AglError("published belongs in the [[cell]] whose accuracy it gives.")
    return blocks


def _normalise_cell_block(block: dict[str, Any]) -> dict[str, Any]:
    if misplaced_keys := [key for key in block if normalise_study_key(key) in TOP_LEVEL_KEYS]:
        raise AglError(f"{misplaced_keys[0]} belongs at the top, before the first [[cell]].")
    return normalise_keys(block, (*SETTING_KEYS, "published"), KEY_ALIASES)


def _expand_grid(values: dict[str, Any], location: str, max_points: int) -> Iterator[GridPoint]:
    """Yield the Cartesian product of the lists in `values`."""
    axes = {key: _parse_axis(key, value) for key, value in values.items() if key != "published"}
    point_count = math.prod(map(len, axes.values()))
    if point_count > max_points:
        raise AglError(f"the study has more than {MAX_RUNS:,} runs.")
    published = _parse_published(values["published"], point_count) if "published" in values else None
    for combination in itertools.product(*axes.values()):
        point = dict(zip(axes, combination, strict=True))
        if not isinstance(data := point.pop("data", DEFAULT_DATA), str):
            raise AglError(f"data cannot be {reprlib.repr(data)}: it should be a name or a path, in quotes.")
        options = TrainingOptions.validate_values(
            **{key: _normalise_value(value) for key, value in point.items()}
        )
        # Settings that the rule ignores revert to their defaults, so that they do not multiply its cells.
        options = TrainingOptions(**options.model_dump(exclude=get_ignored_settings(options.rule)))
        yield GridPoint(data, options, published, location)


def _parse_published(value: Any, cell_count: int) -> PublishedAccuracy:
    if cell_count > 1:
        raise AglError(f"published is the accuracy of one cell, but the lists here make {cell_count}.")
    if isinstance(value, dict) and "percent" not in value:
        raise AglError("published looks like { percent = 92.24, deviation = 0.41 }.")
    return PublishedAccuracy.validate_values(**value if isinstance(value, dict) else {"percent": value})


def _parse_axis(key: str, value: Any) -> list[Any]:
    if not (axis := ensure_list(value)):
        raise AglError(f"{key} is an empty list.")
    # pydantic would convert a bool to a number.
    if key not in BOOLEAN_KEYS and any(isinstance(item, bool) for item in axis):
        raise AglError(f"{key} cannot be true or false.")
    return axis


def _normalise_value(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value
