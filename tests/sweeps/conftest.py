import pytest


@pytest.fixture
def write_study(tmp_path):
    """Return a function that writes text or bytes to a study file, and returns its path."""

    def write_file(content):
        path = tmp_path / "study.toml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file
