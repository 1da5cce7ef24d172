import tempfile

import pytest
import torch
from torchvision import datasets

import agl_core as agl
from agl_core.data import downloads
from agl_core.data.digits import load_digit_bytes
from agl_core.data.registry import is_available_locally
from tests.support.mirror import compute_md5, make_cifar_archive, make_mnist_files, serve_mirror


@pytest.fixture
def use_mnist_mirrors(monkeypatch, tmp_path):
    """Yield a function that replaces the MNIST mirrors with one local mirror for each given mode."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    files = make_mnist_files()
    with serve_mirror(files) as mirror_url:

        def use_mirrors(*modes):
            monkeypatch.setattr(downloads, "STALL_TIMEOUT_SECONDS", 0.3 if "stall" in modes else 30)
            for dataset_class in (datasets.MNIST, datasets.FashionMNIST):
                monkeypatch.setattr(dataset_class, "mirrors", [f"{mirror_url}/{mode}/" for mode in modes])
                monkeypatch.setattr(
                    dataset_class,
                    "resources",
                    [(name, compute_md5(content)) for name, content in files.items()],
                )

        yield use_mirrors


@pytest.mark.parametrize(("name", "first_class"), [("mnist", "0"), ("Fashion-MNIST", "T-shirt/top")])
def test_download_falls_back_to_next_mirror_reports_progress_and_is_cached(
    use_mnist_mirrors, name, first_class
):
    use_mnist_mirrors("forbidden", "good")
    progress_fractions = []
    data = agl.dataset(name, lambda done, total: progress_fractions.append(done / total))
    assert (data.header.counts, data.classes[0]) == ((450, 50, 100), first_class)
    assert torch.equal(data.test.images, load_digit_bytes().images[5::50])
    assert progress_fractions.count(1) == 4
    use_mnist_mirrors("forbidden")
    assert agl.dataset(name).header == data.header


@pytest.mark.parametrize(
    ("mode", "cause"),
    [
        ("forbidden", "Forbidden"),
        ("truncated", "closed after"),
        ("stall", "stalled for 0.3 s"),
        ("corrupt", "checksum does not match"),
    ],
)
def test_failed_download_reports_cause_and_leaves_no_files(use_mnist_mirrors, home, tmp_path, mode, cause):
    use_mnist_mirrors(mode)
    with pytest.raises(agl.AglError, match=f"could not be downloaded.*{cause}.*agl data import"):
        agl.dataset("mnist")
    assert not is_available_locally("mnist")
    assert not [*home.rglob("*.*"), *tmp_path.glob("agl-*")]
    use_mnist_mirrors("good")
    assert len(agl.dataset("mnist").test.labels) == 100


@pytest.mark.parametrize(
    ("name", "dataset_class", "class_count", "source_labels"),
    [
        ("cifar10", datasets.CIFAR10, 10, range(10)),
        ("cifar100", datasets.CIFAR100, 100, range(100)),
        ("cifar4", datasets.CIFAR10, 10, [0, 1, 8, 9]),
    ],
)
def test_cifar_download_preserves_labels_and_channel_order(
    monkeypatch, name, dataset_class, class_count, source_labels
):
    archive, members = make_cifar_archive(dataset_class, class_count)
    with serve_mirror({"cifar": archive}) as mirror_url:
        monkeypatch.setattr(dataset_class, "url", f"{mirror_url}/good/cifar")
        monkeypatch.setattr(dataset_class, "tgz_md5", compute_md5(archive))
        monkeypatch.setitem(dataset_class.meta, "md5", compute_md5(members[dataset_class.meta["filename"]]))
        for attribute in ("train_list", "test_list"):
            monkeypatch.setattr(
                dataset_class,
                attribute,
                [(member, compute_md5(members[member])) for member, _ in getattr(dataset_class, attribute)],
            )
        data = agl.dataset(name)
    assert (data.header.shape, len(data.classes)) == ((3, 32, 32), len(source_labels))
    assert data.train.images[:, :, 5, 7].tolist() == [
        [source_labels[label], 0, 0] for label in data.train.labels
    ]
