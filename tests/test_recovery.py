"""Recovery from damaged files, files left by a killed process, and files that the operating system adds."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import agl_core as agl
from agl_core.data.importing import import_images
from agl_core.data.registry import get_dataset_path, list_dataset_names
from agl_core.training.run_registry import list_runs
from agl_core.utils.files import write_atomically
from agl_core.utils.temporary_files import make_temporary_path, remove_orphans
from pages.services.network_uploads import store_uploaded_network
from pages.services.ownership import list_uploaded_networks
from tests.support.images import write_image_directory
from tests.support.runs import assert_same_result

FORMAT_1_DIRECTORY = Path(__file__).parent / "training" / "format-1"


def zero_second_half(path):
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))


def truncate_file(path):
    path.write_bytes(path.read_bytes()[:-100])


@pytest.mark.parametrize("damage", [zero_second_half, truncate_file, lambda path: path.write_bytes(b"")])
def test_damaged_dataset_is_rejected_and_reimport_repairs_it(tmp_path, damage):
    expected = import_images(write_image_directory(tmp_path), "pets").data
    damage(get_dataset_path("pets"))
    with pytest.raises(agl.AglError, match=r"pets\.safetensors is damaged.*Import its images again"):
        agl.train("pets")
    import_images(tmp_path, "pets")
    assert agl.dataset("pets").train.images.equal(expected.train.images)


def test_checksum_detects_damaged_format_1_dataset(home):
    shutil.copytree(FORMAT_1_DIRECTORY, home, dirs_exist_ok=True)
    zero_second_half(get_dataset_path("blobs"))
    with pytest.raises(agl.AglError, match="checksum"):
        agl.dataset("blobs")


def test_reupload_repairs_damaged_network(mnist_conv, tmp_path):
    agl.save(mnist_conv, tmp_path / "network")
    zero_second_half(stored_path := store_uploaded_network((tmp_path / "network").read_bytes(), "network"))
    assert store_uploaded_network((tmp_path / "network").read_bytes(), "network") == stored_path
    assert agl.load(stored_path).compute_checksum() == mnist_conv.compute_checksum()


@pytest.mark.parametrize("damage", [zero_second_half, truncate_file, Path.unlink])
def test_damaged_latest_snapshot_falls_back_to_previous_snapshot(few_digits, tmp_path, damage):
    intact = agl.train("few", network="sigmoid", optimiser="adam", epochs=3, out=tmp_path / "intact")
    shutil.copytree(intact.directory, tmp_path / "damaged")
    damage(max(tmp_path.glob("damaged/weights-*")))
    with pytest.warns(UserWarning, match="is damaged or missing, so the run falls back on"):
        network, record = agl.load(tmp_path / "damaged"), agl.open_run(tmp_path / "damaged").record
        agl.resume(tmp_path / "damaged")
    assert network.compute_checksum() == intact.network(intact.record.snapshots[-2].step).compute_checksum()
    assert (record.status, record.test_accuracy) == ("paused", None)
    assert_same_result(tmp_path / "damaged", intact)


@pytest.mark.parametrize(
    ("field", "value"),
    [("metrics", []), ("snapshots", []), ("training_pictures", 0), ("threads", 0), ("status", "done")],
)
def test_invalid_record_field_is_named_in_error(tmp_path, field, value):
    record = json.loads((FORMAT_1_DIRECTORY / "run" / "run.json").read_bytes())
    (tmp_path / "run.json").write_text(json.dumps(record | {field: value}))
    with pytest.raises(agl.AglError, match=f"^[^\n]*run.json is damaged.*field '{field}'[^\n]*$"):
        agl.open_run(tmp_path)


def test_temporary_files_of_killed_process_are_removed(tmp_path):
    (tmp_path / "movie.download.partial").touch()
    prelude = "import os, sys; from pathlib import Path; from agl_core.utils import files, temporary_files\n"
    write = "with temporary_files.make_temporary_directory(): files.write_atomically(Path('a.gif'), b'1')"
    options = {"cwd": tmp_path, "timeout": 60, "env": os.environ | {"TMPDIR": str(tmp_path)}}
    subprocess.run([sys.executable, "-c", f"{prelude}os.fsync = lambda _: os._exit(9)\n{write}"], **options)
    assert len([*tmp_path.glob("*.partial")]) == 3
    subprocess.run([sys.executable, "-c", prelude + write], check=True, **options)
    assert {path.name for path in tmp_path.iterdir()} == {"a.gif", "movie.download.partial"}


def test_temporary_file_of_running_process_is_not_removed(tmp_path):
    (in_progress := make_temporary_path(tmp_path / "a.gif")).touch()
    (tmp_path / "pets.safetensors.0badf00d.partial").touch()
    remove_orphans(tmp_path)
    assert [*tmp_path.iterdir()] == [in_progress]


def test_atomic_write_retries_after_permission_error(tmp_path, monkeypatch):
    pending_errors, replace = [PermissionError(13, "Access is denied")] * 3, os.replace

    def replace_after_errors(*paths):
        if pending_errors:
            raise pending_errors.pop()
        replace(*paths)

    monkeypatch.setattr(os, "replace", replace_after_errors)
    write_atomically(tmp_path / "run.json", b"new")
    assert not pending_errors and [path.read_bytes() for path in tmp_path.iterdir()] == [b"new"]


def test_file_manager_metadata_files_are_ignored(home, few_digits, monkeypatch):
    monkeypatch.setattr("pages.services.classroom.is_guest", lambda: False)
    for name in ("data/._x.safetensors", "networks/._x.safetensors", "runs/._x.link", "runs/a/.DS_Store"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_bytes(b"\0\5\26\7\xff")
    agl.train("few", network="sigmoid", epochs=1, out=home / "runs" / "a")
    assert (list_dataset_names()[-2:], [*list_runs()], list_uploaded_networks()) == (
        ["cifar100", "few"],
        ["a"],
        {},
    )
