import io
import shutil
import unicodedata
import zipfile

import numpy as np
import pytest
import torch
from PIL import Image

import agl_core as agl
from agl_core.data import file_sources, image_directory
from agl_core.data.image_io import read_image
from agl_core.data.importing import import_images
from agl_core.data.registry import CIFAR10_CLASSES, FASHION_MNIST_CLASSES, list_dataset_names
from tests.support.images import make_colour_image, make_digit_image, write_image_directory


@pytest.fixture
def image_root(tmp_path):
    return write_image_directory(tmp_path / "images", ("café", "猫", "<b>1"))


def write_zip(directory, rename=str, extra_members=()):
    path = directory.with_suffix(".zip")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(directory.rglob("*.*"), reverse=True):
            archive.writestr(rename(file.relative_to(directory).as_posix()), file.read_bytes())
        for name in extra_members:
            archive.writestr(name, b"x")
    return path


def test_import_reads_each_image_once_with_its_class(image_root):
    data = agl.dataset(image_root)
    assert data.classes == ("<b>1", "café", "猫")
    assert data.header.counts == (22, 2, 6)
    actual = {
        (image.numpy().tobytes(), data.classes[label])
        for split in (data.train, data.validation, data.test)
        for image, label in zip(*split, strict=True)
    }
    assert actual == {
        (np.asarray(Image.open(file)).transpose(2, 0, 1).tobytes(), file.parent.name)
        for file in image_root.rglob("*.png")
    }


def write_macos_zip(directory):
    """Zip with a top-level directory, resource forks, and decomposed UTF-8 names without the UTF-8 flag."""
    path = write_zip(
        directory,
        lambda name: unicodedata.normalize("NFD", f"pets/{name}"),
        ["__MACOSX/pets/._0.png", "pets/.DS_Store"],
    )
    content = bytearray(path.read_bytes())
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            content[member.header_offset + 7] = 0
        start = archive.start_dir
    while (start := content.find(b"PK\1\2", start)) >= 0:
        content[start + 9], start = 0, start + 4
    path.write_bytes(content)
    return path


def add_unrelated_files(directory):
    for name in ("notes.txt", "café/Thumbs.db", "猫/.hidden.png", "猫/.ipynb_checkpoints/0.png"):
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text("x")
    (directory / "empty").mkdir()
    (directory / "café" / "loop").symlink_to(directory)
    make_colour_image((0, 0, 0), 0).save(directory / "preview.png")
    return directory


def convert_formats(directory):
    for index, file in enumerate(sorted(directory.rglob("*.png"))):
        suffix, options = [(".BMP", {}), (".tif", {}), (".webp", {"lossless": True}), (".Png", {})][index % 4]
        image = Image.open(file).convert("RGBA" if index % 8 > 4 else "RGB")
        file.unlink()
        image.save(file.with_suffix(suffix), **options)
    return directory


def rotate_with_exif(directory):
    for file in directory.rglob("*.png"):
        exif = Image.Exif()
        exif[0x0112] = 6
        Image.open(file).transpose(Image.Transpose.ROTATE_90).save(file, exif=exif)
    return directory


@pytest.mark.parametrize(
    "transform",
    [
        write_zip,
        write_macos_zip,
        lambda directory: write_zip(directory, lambda name: name.replace("/", "\\")),
        lambda directory: write_zip(directory, lambda name: f"data/Train/{name}"),
        add_unrelated_files,
        convert_formats,
        rotate_with_exif,
    ],
)
def test_equivalent_sources_give_the_same_fingerprint(image_root, transform):
    expected = agl.dataset(image_root).header
    assert agl.dataset(transform(image_root)).header == expected


def test_ignored_files_are_reported(image_root):
    result = import_images(add_unrelated_files(image_root))
    assert result.ignored == ["café/Thumbs.db", "notes.txt", "preview.png"]
    assert result.ignored_message.endswith(": café/Thumbs.db, notes.txt, preview.png")
    assert result._replace(ignored=list("abcdefg")).ignored_message.endswith(": a, b, c, d, e and 2 more")
    assert result._replace(ignored=[]).ignored_message == ""


def test_import_reports_progress_after_each_image(image_root):
    progress_reports = []
    agl.dataset(image_root, lambda done, total: progress_reports.append((done, total)))
    assert progress_reports == [(done, 30) for done in range(1, 31)]


def test_zip_with_cp437_names_is_decoded(tmp_path):
    path = write_zip(write_image_directory(tmp_path / "old", ("cafX", "tea")))
    path.write_bytes(path.read_bytes().replace(b"cafX/", "café/".encode("cp437")))
    assert agl.dataset(path).classes == ("café", "tea")


DIGIT_PIXELS = np.asarray(make_digit_image(1600))
IMAGE_FACTORIES = {
    "palette.gif": lambda: Image.fromarray(DIGIT_PIXELS).convert("P"),
    "16-bit.png": lambda: Image.fromarray(DIGIT_PIXELS.astype(np.uint16) * 257),
    "12-bit.tif": lambda: Image.fromarray(DIGIT_PIXELS.astype(np.uint16) * 16),
    "cmyk.tif": lambda: Image.fromarray(DIGIT_PIXELS).convert("CMYK"),
    "black ink on transparent.png": lambda: Image.fromarray(
        np.dstack([0 * DIGIT_PIXELS, 255 - DIGIT_PIXELS])
    ),
    "white ink on transparent.png": lambda: Image.fromarray(
        np.dstack([0 * DIGIT_PIXELS + 255, DIGIT_PIXELS])
    ),
    "large.jpg": lambda: Image.fromarray(DIGIT_PIXELS).resize((2800, 2100), Image.Resampling.NEAREST),
}


@pytest.mark.parametrize("name", IMAGE_FACTORIES)
def test_every_image_mode_decodes_to_the_same_pixels(tmp_path, name):
    IMAGE_FACTORIES[name]().save(tmp_path / name)
    difference = (read_image(tmp_path / name, (1, 28, 28))[0] - torch.tensor(DIGIT_PIXELS) / 255).abs()
    assert difference.mean() < 0.02 if "large" in name else difference.max() < 0.01


def test_mixed_size_greyscale_images_become_32_pixels_with_one_channel(tmp_path):
    for index in range(8):
        (directory := tmp_path / ("10" if index % 2 else "2")).mkdir(exist_ok=True)
        make_digit_image(index).resize((30 + 9 * index, 40)).convert("RGB").save(directory / f"{index}.png")
    data = agl.dataset(tmp_path)
    assert (data.header.shape, data.classes) == ((1, 32, 32), ("2", "10"))
    assert import_images(tmp_path, size=50).data.header.shape == (1, 50, 50)


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({"train": 10, "test": 4}, (27, 3, 12)),
        ({"Training": 10, "valid": 4}, (27, 3, 12)),
        ({"train": 10, "val": 2, "test": 4}, (30, 6, 12)),
        ({"seg_train/seg_train": 10, "seg_test/seg_test": 4}, (27, 3, 12)),
    ],
)
def test_split_directories_define_the_splits(tmp_path, counts, expected):
    for split, count in counts.items():
        write_image_directory(tmp_path / split, count=count)
    assert agl.dataset(tmp_path).header.counts == expected


def test_unlabelled_test_images_are_ignored(tmp_path):
    imported = import_images(write_image_directory(tmp_path, ["train/a", "train/b", "test/unknown"]))
    assert (sum(imported.data.header.counts), len(imported.ignored)) == (20, 10)


def test_class_named_train_is_not_treated_as_a_split(tmp_path):
    classes = ("bus", "test", "train")
    assert agl.dataset(write_image_directory(tmp_path, classes)).classes == classes


def test_unreadable_images_are_listed_and_no_dataset_is_stored(image_root):
    (image_root / "猫" / "3.png").write_bytes((image_root / "猫" / "3.png").read_bytes()[:200])
    (image_root / "café" / "empty.jpg").touch()
    (image_root / "café" / "phone.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    names = list_dataset_names()
    with pytest.raises(
        agl.AglError, match=r"3 of 32 .*café/empty.jpg is empty.*phone.HEIC is not.*猫/3.png cannot be read"
    ):
        agl.dataset(image_root)
    assert list_dataset_names() == names


@pytest.mark.parametrize(
    "path", ["../out.png", "a/../../out.txt", "/etc/out.png", "C:\\out.png", "a\\..\\..\\b.png"]
)
def test_zip_with_path_traversal_is_rejected(image_root, path):
    with pytest.raises(agl.AglError, match="outside its root directory"):
        agl.dataset(write_zip(image_root, extra_members=[path]))


@pytest.mark.parametrize(
    ("module", "limit", "cause"),
    [
        (file_sources, "MAX_ZIP_BYTES", "larger than .* when extracted"),
        (file_sources, "MAX_FILES", "more than 20 files"),
        (image_directory, "MAX_DATASET_BYTES", "choose a smaller size"),
    ],
)
def test_zip_exceeding_a_limit_is_rejected_before_decoding(image_root, monkeypatch, module, limit, cause):
    monkeypatch.setattr(module, limit, 20)
    progress_reports = []
    with pytest.raises(agl.AglError, match=cause):
        agl.dataset(write_zip(image_root), lambda done, total: progress_reports.append(done))
    # An import reports progress after each image that it decodes.
    assert progress_reports == []


def test_truncated_zip_error_includes_its_name(image_root):
    upload = io.BytesIO(write_zip(image_root).read_bytes()[:-50])
    upload.name = "pets.zip"
    with pytest.raises(agl.AglError, match=r"pets\.zip is neither a directory nor a valid zip"):
        import_images(upload)


@pytest.mark.parametrize(
    ("write_files", "cause"),
    [
        (lambda root: write_image_directory(root, ["only"]), "two or more subdirectories"),
        (
            lambda root: write_image_directory(root, ["car", "train/steam", "train/electric"]),
            "a class like 'car'",
        ),
        (lambda root: None, "two or more subdirectories"),
        (lambda root: write_image_directory(root, count=1), "too few images"),
        (
            lambda root: [
                write_image_directory(root / "train", "ab"),
                write_image_directory(root / "test", "ac"),
            ],
            "class 'c'",
        ),
    ],
)
def test_invalid_layout_error_includes_cause(tmp_path, write_files, cause):
    write_files(tmp_path)
    with pytest.raises(agl.AglError, match=cause):
        agl.dataset(tmp_path)


def test_cifar4_is_derived_from_imported_cifar10(tmp_path):
    import_images(write_image_directory(tmp_path, CIFAR10_CLASSES, size=(32, 32)), "CIFAR-10")
    cifar10, cifar4 = agl.dataset("cifar10"), agl.dataset("cifar4")
    assert cifar4.classes == ("airplane", "automobile", "ship", "truck")
    assert sum(cifar4.header.counts) == 40
    assert torch.equal(
        cifar4.test.images[cifar4.test.labels == 2], cifar10.test.images[cifar10.test.labels == 8]
    )


def test_standard_import_uses_standard_class_order(tmp_path):
    for label, name in enumerate(FASHION_MNIST_CLASSES):
        (tmp_path / name.replace("/", "_")).mkdir()
        for index in range(3):
            Image.new("L", (28, 28), label).save(tmp_path / name.replace("/", "_") / f"{index}.png")
    data = import_images(tmp_path, "fashion-mnist").data
    assert data.classes == FASHION_MNIST_CLASSES
    assert data.train.images[:, 0, 0, 0].tolist() == data.train.labels.tolist()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("cifar10", "10 classes, but this directory has 4"),
        ("cifar4", "class 'airplane', but no directory"),
        ("digits", "built in"),
        ("../up", "name cannot be"),
    ],
)
def test_import_with_incompatible_name_is_rejected(tmp_path, name, cause):
    with pytest.raises(agl.AglError, match=cause):
        import_images(write_image_directory(tmp_path, "abcd"), name)


def test_replacing_a_dataset_requires_overwrite(image_root):
    original_header = import_images(image_root, "pets").data.header
    assert import_images(image_root, "pets").data.header == original_header
    shutil.rmtree(image_root / "猫")
    with pytest.raises(agl.AglError, match="already contains other images"):
        import_images(image_root, "pets")
    assert agl.dataset("pets").header == original_header
    import_images(image_root, "pets", overwrite=True)
    assert len(agl.dataset("pets").classes) == 2
