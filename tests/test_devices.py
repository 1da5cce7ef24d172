from types import SimpleNamespace

import pytest
import torch
from torch.testing import assert_close

import agl_core as agl
from agl_core.config.training import TrainingOptions
from agl_core.errors import translate_memory_errors
from agl_core.networks.transforms import Dropout
from agl_core.training.trainer import Trainer
from agl_core.utils import devices
from agl_core.utils.devices import choose_device
from pages.services.devices import get_training_device, get_viewing_device
from tests.support.networks import ARCHITECTURES, INPUT_SHAPE, RULES, get_weights, make_example


@pytest.mark.parametrize(
    ("cuda", "mps", "dtype", "expected"),
    [
        (True, False, torch.float64, "cuda"),
        (False, True, torch.float32, "mps"),
        (False, True, torch.float64, "cpu"),
        (False, False, torch.float32, "cpu"),
    ],
)
def test_default_device_is_a_gpu_that_supports_the_dtype(monkeypatch, cuda, mps, dtype, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    monkeypatch.setattr(devices, "probe_device", lambda name: None)
    assert choose_device(None, dtype).type == expected


@pytest.fixture
def broken_gpu(monkeypatch):
    """Torch reports a GPU, and every operation on it fails, as on a full or outdated card."""
    if torch.cuda.is_available():
        pytest.skip("needs a machine without CUDA")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)


def test_broken_gpu_is_skipped_by_default_and_raises_if_requested(broken_gpu):
    with pytest.warns(UserWarning, match="'cuda' does not work"):
        assert agl.load("mnist-conv").device.type == "cpu"
    with pytest.raises(agl.AglError, match=r"^Device 'cuda' does not work \(.+\); choose cpu\.$"):
        agl.load("mnist-conv", device="cuda")


@pytest.fixture
def failing_default_device(broken_gpu, monkeypatch):
    """The GPU passes its probe, so any code that falls back on the default device fails."""
    monkeypatch.setattr(devices, "probe_device", lambda name: None)


def test_gpu_error_is_not_reported_as_a_damaged_file(failing_default_device):
    with pytest.raises((RuntimeError, AssertionError), match=r"NVIDIA|CUDA"):
        agl.load("mnist-conv")


def test_device_argument_overrides_the_environment_variable(failing_default_device, monkeypatch):
    monkeypatch.setenv("AGL_DEVICE", " CPU")
    assert agl.load("mnist-conv").device.type == "cpu"
    monkeypatch.setenv("AGL_DEVICE", "abacus")
    assert agl.load("mnist-conv", device="cpu").device.type == "cpu"
    with pytest.raises(agl.AglError, match="'abacus' from AGL_DEVICE is not available"):
        agl.load("mnist-conv")


def test_health_check_uses_the_device_of_the_run(failing_default_device, few_digits):
    record = agl.train("few", network="sigmoid", attention_rate=1e-9, epochs=1, device="cpu").record
    assert "has not begun to learn" in record.message


def test_sweep_metrics_use_the_device_of_the_sweep(failing_default_device, executor, tmp_path, monkeypatch):
    study = 'question = "target"\ndata = "cluttered-digits"\nepochs = 1\nnetwork = "tiny"\nbatch = 512'
    (tmp_path / "study.toml").write_text(study)
    sweep = agl.sweep(tmp_path / "study.toml", tmp_path / "out", device="cpu")
    assert [result.status for result in sweep.results.values()] == ["finished"]


def test_mps_is_used_for_training_but_not_by_the_threaded_server(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(devices, "probe_device", lambda name: None)
    assert (get_training_device().type, get_viewing_device().type) == ("mps", "cpu")


def test_dropout_on_mps_samples_within_the_int32_range(monkeypatch):
    """MPS draws 32-bit integers, and rejects the full range of int64."""
    generator, randint = SimpleNamespace(device=torch.device("mps")), torch.randint

    def sample_on_cpu(low, high, size, **options):
        assert -(2**31) <= low < high < 2**31
        return randint(low, high, size, generator=torch.Generator().manual_seed(0))

    monkeypatch.setattr(torch, "randint", sample_on_cpu)
    mask = Dropout(0.8, (1000,)).sample_mask(50, torch.float32, generator).mask
    assert (mask == 0).float().mean() == pytest.approx(0.8, abs=0.01)


def test_disable_tf32_restores_the_previous_setting():
    settings = torch.backends.cudnn.conv
    before = settings.fp32_precision
    with devices.disable_tf32():
        assert settings.fp32_precision == "ieee" != before
    assert settings.fp32_precision == before and torch.backends.cudnn.allow_tf32


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_trace_has_full_precision():
    image = agl.digits().images[4863]
    on_gpu, on_cpu = (
        agl.trace(agl.load("mnist-best", device=name), image, span=1) for name in ("cuda", "cpu")
    )
    # TF32 would differ in the third digit.
    assert_close(on_gpu.drive[-1][0], on_cpu.drive[-1][0], atol=5e-5, rtol=0)


def test_out_of_memory_becomes_a_one_line_error():
    with (
        pytest.raises(agl.AglError, match=r"^This machine is out of memory: [^\n]*$"),
        translate_memory_errors(),
    ):
        torch.empty(2**60, dtype=torch.uint8)
    with (
        pytest.raises(agl.AglError, match="GPU is out of memory: choose the device cpu"),
        translate_memory_errors(),
    ):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.\nSee the documentation")
    with pytest.raises(RuntimeError, match="size"), translate_memory_errors():
        torch.ones(2) @ torch.ones(3)


@pytest.mark.skipif(choose_device(None, torch.float32).type == "cpu", reason="needs a GPU")
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_gpu_results_match_the_cpu(name, rule):
    sequential, _, images = make_example(name, dropout=False)
    results = []
    for device in (None, "cpu"):
        network = agl.Network.from_torch(sequential.float(), INPUT_SHAPE, device=device)
        trace = agl.trace(network, images[0], rule=rule, span=3, attention_rate=0.5, label=1)
        outcome = agl.what_if(network, trace, reward=False)
        agl.Learner(network, rule=rule, span=2, exploration=0).step(images, torch.tensor([0, 1, 2, 0]))
        results.append([*trace.gain, *trace.weight_change, outcome.probabilities, *get_weights(network)])
    assert_close(*results, atol=5e-3, rtol=5e-3)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("optimiser", ["none", "muon"])
@pytest.mark.parametrize("rule", [*RULES, "ebp", "agrel"])
def test_cuda_graph_matches_eager_steps(rule, optimiser, monkeypatch):
    """With dropout, short batches, a changing rate and rate scale, and a layer that is replaced midway."""
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    images, labels = (tensor[::25].split(32) * 3 for tensor in agl.digits())
    results = []
    for cuda_graph in (False, True):
        network, errors = agl.load("mnist-conv-early"), []
        learner = agl.Learner(
            network, rule, 2, 0.001, exploration=1, optimiser=optimiser, cuda_graph=cuda_graph
        )
        for step, batch in enumerate(zip(images, labels, strict=True)):
            if step == 4:
                network.layers[1] = network.copy().layers[1]
            if step == 17:
                learner.settings = learner.settings.model_copy(update={"attention_rate": 0.002})
            if step % 2:
                learner.reseed(step)
            learner.set_pace(1 / (1 + step % 3))
            errors.append(learner.step(*batch).error)
        results.append([*errors, *get_weights(network)])
    assert_close(*results)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_training_step_does_not_synchronise_with_the_gpu(few_digits, tmp_path):
    trainer = Trainer.start(few_digits, TrainingOptions(network="deep", batch=8, keep=0.5), tmp_path)
    # An evaluation synchronises. The first falls within these steps, and none is due in the next one.
    for _ in range(5):
        trainer.train_step()
    evaluation_count = len(trainer.record.metrics)
    torch.cuda.set_sync_debug_mode("error")
    try:
        trainer.train_step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
        trainer.release()
    assert (trainer.step, len(trainer.record.metrics)) == (6, evaluation_count)


@pytest.mark.skipif(choose_device(None, torch.float32).type == "cpu", reason="needs a GPU")
def test_run_trains_on_a_gpu_and_resumes_on_the_cpu(tmp_path):
    assert agl.train(epochs=4, out=tmp_path).record.test_accuracy > 0.85
    assert agl.resume(tmp_path, epochs=5, device="cpu").record.test_accuracy > 0.85


def test_cuda_graph_requires_cuda():
    with pytest.raises(agl.AglError, match="needs a network on CUDA, not on cpu"):
        agl.Learner(make_example("dense")[1], cuda_graph=True)
