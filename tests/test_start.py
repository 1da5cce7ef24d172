import ast
import runpy
import sys
from pathlib import Path

import pytest

START_SCRIPT = Path(__file__).parents[1] / "start.py"


def test_old_python_exits_with_version_error(monkeypatch):
    ast.parse(START_SCRIPT.read_text("utf-8"), feature_version=(3, 7))
    # Before Python 3.10, evaluating an annotation such as `str | None` raises TypeError.
    assert runpy.run_path(str(START_SCRIPT))["find_chromium"].__annotations__ == {"return": "str | None"}
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match=r"needs Python 3\.11 or newer"):
        patch.setattr(sys, "version_info", (3, 9, 6))
        runpy.run_path(str(START_SCRIPT), run_name="__main__")
