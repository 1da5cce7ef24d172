"""The pretrained networks. Each has weights files, and a model card that records its training."""

from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from agl_core.errors import AglError
from agl_core.paths import ASSETS_DIRECTORY
from agl_core.utils.files import list_files

PRETRAINED_DIRECTORY = ASSETS_DIRECTORY / "networks"


class CardSnapshot(BaseModel):
    """A snapshot that a model card lists."""

    step: int
    trials: int
    accuracy: float
    """On the validation images."""


class ModelCard(BaseModel):
    """The training settings and accuracy of a pretrained network. The fields are a stored format."""

    architecture: str
    data: str = "mnist"
    command: str
    training: dict[str, Any]
    validation_accuracy: float
    test_accuracy: float
    snapshots: list[CardSnapshot] = []
    """In order of step. The last holds the final weights."""

    def write(self, name: str, directory: Path) -> None:
        """Write the card of the network `name` to `directory`."""
        (directory / f"{name}.json").write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")


@cache
def list_pretrained_names() -> list[str]:
    """Return the names in alphabetical order, with the MNIST networks first."""
    return sorted(
        (path.stem for path in list_files(PRETRAINED_DIRECTORY, "*.json")),
        key=lambda name: (not name.startswith("mnist"), name),
    )


@cache
def read_model_card(name: str) -> ModelCard:
    """Return the model card of the pretrained network `name`."""
    return ModelCard.model_validate_json((PRETRAINED_DIRECTORY / f"{name}.json").read_bytes())


def get_weights_path(name: str, step: int | None = None, directory: Path = PRETRAINED_DIRECTORY) -> Path:
    """Return the path for the snapshot at `step`, or for the final weights. It need not exist."""
    return directory / (f"{name}.safetensors" if step is None else f"{name}-{step:09}.safetensors")


def find_pretrained_weights(name: str, step: int | None = None) -> Path:
    """Return the weights file for `step`, by default the final one. Raise `AglError` if there is none."""
    steps = [snapshot.step for snapshot in read_model_card(name).snapshots]
    if step is not None and step not in steps:
        alternatives = f"only at {', '.join(map(str, steps))}" if steps else "or at any other step"
        raise AglError(f"{name} has no snapshot at step {step}, {alternatives}.")
    return get_weights_path(name, step if step in steps[:-1] else None)
