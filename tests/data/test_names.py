"""Resolution of strings that are both a name and a path."""

import os
import time

import pytest

import agl_core as agl
from agl_core.data.importing import import_images
from agl_core.sweeps.grid import build_cells
from agl_core.sweeps.study import read_study
from agl_core.utils.progress import ignore_progress
from tests.support.images import make_colour_image, write_image_directory

COLOURS = ("blue", "green", "red")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load_from_study(directory, text):
    (directory / "study.toml").write_text(text)
    (data,) = build_cells(read_study(directory / "study.toml"), ignore_progress)[1].values()
    return data


def test_study_resolves_data_path_relative_to_its_file(tmp_path):
    write_image_directory(tmp_path / "elsewhere" / "Digits")
    assert load_from_study(tmp_path / "elsewhere", 'data = "Digits"').classes == COLOURS


def test_ambiguous_name_error_suggests_both_prefixes(tmp_path):
    write_image_directory(tmp_path / "digits")
    for load in (agl.dataset, lambda name: load_from_study(tmp_path, f'data = "{name}"')):
        with pytest.raises(agl.AglError, match=r"write \./digits for the directory, or name:digits"):
            load("digits")
        assert (load("./digits").classes, load("name:digits").name) == (COLOURS, "digits")


def test_defaults_and_runs_ignore_the_working_directory(tmp_path):
    write_image_directory(tmp_path / "digits")
    assert load_from_study(tmp_path, "epochs = 1").name == "digits"
    assert agl.resume(agl.train(network="sigmoid", epochs=1), epochs=2).record.training_pictures == 3600


def test_directory_without_images_is_not_ambiguous(tmp_path):
    (tmp_path / "digits" / "raw").mkdir(parents=True)
    (tmp_path / "digits" / "raw" / "train.gz").touch()
    assert agl.dataset("digits").name == "digits"


@pytest.mark.parametrize("change", ["add", "move", "replace"])
def test_imported_directory_is_ambiguous_only_after_it_changes(tmp_path, change):
    import_images(write_image_directory(tmp_path / "pets"), "pets", size=8)
    assert agl.dataset("pets").header.shape == (3, 8, 8)
    if change == "move":
        (tmp_path / "pets/red/0.png").rename(tmp_path / "pets/blue/moved.png")
    else:
        path = tmp_path / "pets" / "red" / ("new.png" if change == "add" else "0.png")
        make_colour_image((9, 9, 9), 0).save(path)
        os.utime(path, (time.time() + 1,) * 2)  # The test can be shorter than the mtime resolution.
    with pytest.raises(agl.AglError, match="both a dataset's name and a directory"):
        agl.dataset("pets")


def test_network_file_with_pretrained_name_is_ambiguous(mnist_conv):
    agl.save(mnist_conv, "mnist-best")
    with pytest.raises(agl.AglError, match=r"write \./mnist-best for the local path, or name:mnist-best"):
        agl.load("mnist-best")
    assert [len(agl.load(name).layers) for name in ("./mnist-best", "name:mnist-best")] == [4, 7]
