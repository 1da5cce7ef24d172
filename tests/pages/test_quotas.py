import shutil

import pytest

import agl_core as agl
from agl_core.data.importing import import_images
from agl_core.data.registry import get_dataset_path, list_dataset_names
from agl_core.utils.environment import TEACHER_KEY_VARIABLE
from agl_core.utils.progress import ignore_progress
from pages.services import ownership, quotas
from pages.services.identity import get_visitor_id
from tests.support.images import write_image_directory


@pytest.fixture(autouse=True)
def enable_room_mode(monkeypatch):
    """A request without the teacher cookie is then a guest's."""
    monkeypatch.setenv(TEACHER_KEY_VARIABLE, "key")


@pytest.mark.parametrize(
    ("limit", "expected_message"),
    [("MAX_IMAGES", "-1 images"), ("READ_TIMEOUT_SECONDS", "timed out after -1 s")],
)
def test_import_over_quota_is_aborted_and_not_stored(monkeypatch, tmp_path, limit, expected_message):
    monkeypatch.setattr(quotas, limit, -1)
    with pytest.raises(agl.AglError, match=expected_message):
        import_images(write_image_directory(tmp_path), "pets", progress=quotas.limit_import(ignore_progress))
    assert "pets" not in list_dataset_names()


def test_storage_quota_counts_only_owned_files(monkeypatch, few_digits):
    monkeypatch.setattr(quotas, "MAX_STORAGE_MB", 0.1)
    monkeypatch.setattr(quotas, "MIN_FREE_DISK_MB", 0)
    quotas.validate_storage()
    ownership.claim_file(get_dataset_path("few"), get_visitor_id())
    with pytest.raises(agl.AglError, match="exceed your storage quota"):
        quotas.validate_storage()


def test_storage_is_rejected_below_minimum_free_disk_space(monkeypatch, home):
    monkeypatch.setattr(quotas, "MIN_FREE_DISK_MB", shutil.disk_usage(home).total / 2**20)
    with pytest.raises(agl.AglError, match="nearly full"):
        quotas.validate_storage()
