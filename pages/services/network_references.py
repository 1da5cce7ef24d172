"""Resolves the network names that links and menus use, and caches the loaded networks.

A name is `<pretrained>`, `<pretrained>@<step>`, `<run>@<step>`, `<run>@latest` or `<upload>.safetensors`.
"""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import agl_core as agl
from agl_core.networks import pretrained
from agl_core.training import run_registry
from agl_core.training.run_directory import get_snapshot_path, read_record
from pages.services import ownership
from pages.services.devices import get_viewing_device

LATEST_STEP = "latest"


class WeightsFileKey(NamedTuple):
    """Identifies one version of a weights file. It is the cache key of what is computed from the file."""

    path: Path
    mtime_ns: int


class TimelineEntry(NamedTuple):
    """A snapshot, with its network name, its number of training trials and its validation accuracy."""

    name: str
    weights: WeightsFileKey
    trials: int
    accuracy: float


class NetworkReference(ABC):
    """A parsed network name. The methods raise AglError if it is missing or hidden from the visitor."""

    @abstractmethod
    def find_weights(self) -> WeightsFileKey:
        """Return the key of the network's weights file."""

    def list_timeline_entries(self) -> list[TimelineEntry]:
        """Return the snapshots of the run that produced the network, earliest first."""
        return []

    def get_snapshot_labels(self) -> dict[str, str]:
        """Return the menu labels of that run's snapshots, by network name."""
        return {}


@dataclass(frozen=True)
class PretrainedReference(NetworkReference):
    """A pretrained network or, if `step` is given, one of its snapshots."""

    card_name: str
    step: int | None = None

    @property
    def name(self) -> str:
        return self.card_name if self.step is None else format_snapshot_name(self.card_name, self.step)

    @property
    def card(self) -> pretrained.ModelCard:
        return pretrained.read_model_card(self.card_name)

    def find_weights(self) -> WeightsFileKey:
        return WeightsFileKey(pretrained.find_pretrained_weights(self.card_name, self.step), 0)

    def list_timeline_entries(self) -> list[TimelineEntry]:
        entries, snapshots = [], self.card.snapshots
        for snapshot in snapshots:
            # The last snapshot is the network itself, so its name has no step.
            reference = PretrainedReference(
                self.card_name, None if snapshot is snapshots[-1] else snapshot.step
            )
            entries.append(
                TimelineEntry(reference.name, reference.find_weights(), snapshot.trials, snapshot.accuracy)
            )
        return entries

    def get_snapshot_labels(self) -> dict[str, str]:
        labels = {
            entry.name: _format_snapshot_label(self.card_name, entry.trials, entry.accuracy)
            for entry in self.list_timeline_entries()
        }
        labels[self.card_name] = _format_pretrained_label(self.card_name)
        labels.setdefault(self.name, labels[self.card_name])  # A link may name the last snapshot by its step.
        return labels


@dataclass(frozen=True)
class RunReference(NetworkReference):
    """A snapshot of a run. `step` is the unvalidated text after the "@"."""

    run_name: str
    step: str

    def open_run(self) -> agl.Run:
        return agl.open_run(ownership.find_visible_run(self.run_name))

    def find_weights(self) -> WeightsFileKey:
        run = self.open_run()
        if self.step == LATEST_STEP:
            return find_run_weights(run)
        if not re.fullmatch("[0-9]{1,12}", self.step):
            raise agl.AglError(f"the step should be an integer or '{LATEST_STEP}', got '{self.step}'.")
        return find_run_weights(run, int(self.step))

    def list_timeline_entries(self) -> list[TimelineEntry]:
        return list_run_timeline_entries(self.run_name, self.open_run())

    def get_snapshot_labels(self) -> dict[str, str]:
        run, labels = self.open_run(), {}
        for snapshot in run.record.snapshots:
            if snapshot.kept or str(snapshot.step) == self.step:
                label = _format_snapshot_label(run.record.settings.rule, snapshot.trials, snapshot.accuracy)
                labels[format_snapshot_name(self.run_name, snapshot.step)] = f"{label} · {run.directory.name}"
        return labels


@dataclass(frozen=True)
class UploadReference(NetworkReference):
    """An uploaded network file."""

    file_name: str

    def find_weights(self) -> WeightsFileKey:
        path = ownership.find_uploaded_network(self.file_name)
        return WeightsFileKey(path, path.stat().st_mtime_ns)


def parse_network_name(name: str) -> NetworkReference:
    """Return the reference for `name`, or raise AglError if it is malformed. It opens no run or upload."""
    if reference := _get_pretrained_references().get(name):
        return reference
    if name.endswith(ownership.NETWORK_SUFFIX):
        return UploadReference(name)
    run_name, separator, step = name.rpartition("@")
    if not separator:
        raise agl.AglError(
            f"it should be {', '.join(pretrained.list_pretrained_names())} or a run's snapshot."
        )
    return RunReference(run_name, step)


@cache
def _get_pretrained_references() -> dict[str, PretrainedReference]:
    references = [
        PretrainedReference(card_name, step)
        for card_name in pretrained.list_pretrained_names()
        for step in (None, *(snapshot.step for snapshot in pretrained.read_model_card(card_name).snapshots))
    ]
    return {reference.name: reference for reference in references}


def format_snapshot_name(run_name: str, step: int | str = LATEST_STEP) -> str:
    return f"{run_name}@{step}"


def find_run_weights(run: agl.Run, step: int | None = None) -> WeightsFileKey:
    """Return the key of `run`'s snapshot at `step`, or of its latest. Raises AglError if it is missing."""
    path = get_snapshot_path(run.directory, run.record.snapshots[-1].step if step is None else step)
    try:
        return WeightsFileKey(path, path.stat().st_mtime_ns)
    except OSError:
        # Training may have replaced the latest snapshot since `run` was opened.
        if (
            step is None
            and (reopened := agl.open_run(run.directory)).record.snapshots != run.record.snapshots
        ):
            return find_run_weights(reopened)
        raise agl.AglError(f"The snapshot {path.name} of run {run.directory.name} does not exist.") from None


@lru_cache(maxsize=8)
def load_weights(weights: WeightsFileKey) -> agl.Network:
    """Return the network in the file. All sessions share the result, so callers must not modify it."""
    return agl.load(weights.path, device=get_viewing_device())


def load_network(name: str) -> agl.Network:
    """Return the shared network called `name`, or raise AglError."""
    return load_weights(parse_network_name(name).find_weights())


def list_run_timeline_entries(run_name: str, run: agl.Run) -> list[TimelineEntry]:
    """Return the permanent snapshots of `run` and its latest one, earliest first."""
    return [
        TimelineEntry(
            format_snapshot_name(run_name, snapshot.step if snapshot.kept else LATEST_STEP),
            find_run_weights(run, snapshot.step if snapshot.kept else None),
            snapshot.trials,
            snapshot.accuracy,
        )
        for snapshot in run.record.snapshots
        if snapshot.kept or snapshot is run.record.snapshots[-1]
    ]


@lru_cache(maxsize=4096)
def format_run_label(run_name: str) -> str:
    """Return a run's menu label. The name comes last, because a narrow menu truncates the label."""
    try:
        record = read_record(run_registry.find_run_directory(run_name))
    except agl.AglError:
        return run_name
    return f"{record.settings.rule}, {record.settings.network}, {record.data} · {run_name}"


def _format_pretrained_label(card_name: str) -> str:
    return f"{card_name} ({pretrained.read_model_card(card_name).test_accuracy:.1%} right)"


def _format_snapshot_label(prefix: str, trial_count: int, accuracy: float) -> str:
    return f"{prefix}, {trial_count:,} trials ({accuracy:.0%} right)"


def list_network_choices(*selected_names: str) -> dict[str, str]:
    """Return the network menu's labels, by name.

    It lists the pretrained networks, the snapshots of `selected_names`, the uploads and each run's latest.
    """
    labels = {name: _format_pretrained_label(name) for name in pretrained.list_pretrained_names()}
    for name in selected_names:
        labels |= parse_network_name(name).get_snapshot_labels()
    for name in ownership.list_uploaded_networks():
        labels[name] = name.removesuffix(ownership.NETWORK_SUFFIX)
    for name in ownership.list_visible_runs():
        labels[format_snapshot_name(name)] = f"{format_run_label(name)}, latest"
    return labels
