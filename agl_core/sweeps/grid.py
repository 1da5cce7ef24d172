"""Resolves a study's grid points into named cells, and filters them."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

from agl_core.config.training import RunSettings
from agl_core.data.api import load_or_import, resolve_source
from agl_core.data.dataset import DataSet
from agl_core.data.registry import find_dataset_name
from agl_core.errors import AglError, prefix_errors
from agl_core.sweeps.record import Cell
from agl_core.sweeps.study import SETTING_KEYS, Study, normalise_study_key
from agl_core.training.defaults import resolve_settings
from agl_core.utils.progress import ProgressCallback


def build_cells(study: Study, progress: ProgressCallback) -> tuple[list[Cell], dict[str, DataSet]]:
    """Return the study's distinct cells, and their datasets by name.

    Datasets are downloaded or imported as needed, which `progress` reports. Raises an `AglError` for an
    unknown dataset or an invalid combination of settings.
    """
    sources: dict[str, str | Path] = {}
    # Resolve every source before loading any, so that an unknown name is reported before a download.
    for point in study.grid:
        if point.data not in sources:
            with prefix_errors(point.location):
                sources[point.data] = resolve_source(point.data, study.path.parent)
    datasets = {data: load_or_import(source, progress).data for data, source in sources.items()}
    cells: dict[str, Cell] = {}
    for point in study.grid:
        dataset = datasets[point.data]
        with prefix_errors(point.location):
            settings = resolve_settings(point.options, dataset)
        name = make_cell_name(dataset.name, dataset.header.fingerprint, settings)
        cells[name] = Cell(
            data=dataset.name,
            fingerprint=dataset.header.fingerprint,
            settings=settings,
            published=point.published or (cells[name].published if name in cells else None),
            runs={seed: make_run_name(name, seed) for seed in study.seeds},
        )
    return list(cells.values()), {dataset.name: dataset for dataset in datasets.values()}


def make_cell_name(dataset_name: str, fingerprint: str, settings: RunSettings) -> str:
    """Return a name that identifies the dataset's content and `settings`. Stored sweeps depend on it."""
    # Defaults are excluded, so that adding a setting in a later release renames no cell.
    identity = json.dumps([fingerprint, settings.model_dump(exclude_defaults=True)], sort_keys=True)
    digest = hashlib.sha256(identity.encode()).hexdigest()[:10]
    return f"{dataset_name}-{settings.network}-{settings.rule}-T{settings.span}-{digest}"


def make_run_name(cell_name: str, seed: int) -> str:
    return f"{cell_name}-seed{seed}"


def filter_cells(cells: list[Cell], filters: Sequence[str]) -> list[Cell]:
    """Return the cells that match any of `filters`, such as "rule=approx,span=1", or all if there is none.

    Raises an `AglError` if a filter is malformed or matches no cell.
    """
    for text in filters:
        if not any(_matches_filter(cell, text) for cell in cells):
            raise AglError(f"No cell of this study has {text}.")
    return [cell for cell in cells if not filters or any(_matches_filter(cell, text) for text in filters)]


def _matches_filter(cell: Cell, text: str) -> bool:
    terms = [term.partition("=") for term in text.split(",")]
    if not all(separator and normalise_study_key(key) in SETTING_KEYS for key, separator, _ in terms):
        raise AglError(f"A cell filter looks like rule=approx,span=1, not '{text}'.")
    settings = cell.effective_settings
    return all(
        _matches_value(settings[normalise_study_key(key)], value.strip().lower()) for key, _, value in terms
    )


def _matches_value(value: object, text: str) -> bool:
    try:
        return value == float(text)
    except ValueError:
        return str(value).lower() in (text, find_dataset_name(text))
