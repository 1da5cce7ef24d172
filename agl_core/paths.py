"""The directories of the app, its assets, and users' datasets, networks, lessons and runs."""

import os
from pathlib import Path

from platformdirs import user_data_path

_PACKAGE_DIRECTORY = Path(__file__).parent
_BUNDLE_DIRECTORY = _PACKAGE_DIRECTORY / "bundle"

# Inside the package in a wheel, and beside it in a checkout.
APP_DIRECTORY = _BUNDLE_DIRECTORY if _BUNDLE_DIRECTORY.is_dir() else _PACKAGE_DIRECTORY.parent
ASSETS_DIRECTORY = APP_DIRECTORY / "assets"


def expand_user_path(path: str | os.PathLike[str]) -> Path:
    """Expand a leading ~. Unlike `Path.expanduser`, this does not raise on a typo such as ~Images."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def get_home_directory() -> Path:
    """Return $AGL_HOME, or else the platform's user data directory, as an absolute path."""
    return expand_user_path(os.environ.get("AGL_HOME") or user_data_path("agl", appauthor=False)).absolute()


def get_data_directory() -> Path:
    return get_home_directory() / "data"


def get_networks_directory() -> Path:
    return get_home_directory() / "networks"


def get_lessons_directory() -> Path:
    return get_home_directory() / "lessons"


def get_runs_directory() -> Path:
    return get_home_directory() / "runs"


def parse_typed_path(text: str) -> Path:
    """Return the path in `text`, without the quotes that file managers add to a copied path."""
    return expand_user_path(text.strip().strip("\"'"))
