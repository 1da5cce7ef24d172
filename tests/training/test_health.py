"""Detection of divergence and collapse, and recovery from them."""

import pytest
import torch

import agl_core as agl
from agl_core.config.training import TrainingOptions
from agl_core.training.health import find_health_problem
from agl_core.training.record import Rates
from agl_core.training.trainer import Trainer
from tests.support.runs import train_steps, train_until

CLASSES = tuple("abcd")
LABELS = torch.arange(400) % 4


def make_probabilities(predictions, confidence=0.7):
    return torch.full((len(predictions), 4), (1 - confidence) / 3).scatter_(
        1, predictions[:, None], confidence
    )


def make_imbalanced_labels(minority_count):
    return (torch.arange(400) < minority_count).long()


@pytest.mark.parametrize(
    ("probabilities", "best_accuracy", "symptom"),
    [
        (make_probabilities(LABELS * 0 + 2), 0.3, "predicts “c” for 100% of the images"),
        (make_probabilities(LABELS // 2), 0.9, "fell from 90% to 25%"),
        (make_probabilities(LABELS // 2, 1.0), 0.3, "outputs are saturated"),
    ],
)
def test_health_check_reports_symptom(probabilities, best_accuracy, symptom):
    assert symptom in find_health_problem(probabilities, LABELS, best_accuracy, CLASSES).symptom


@pytest.mark.parametrize(
    ("probabilities", "labels", "best_accuracy"),
    [
        (make_probabilities(LABELS), LABELS, 1),
        (make_probabilities(LABELS.roll(1)), LABELS, 0.3),
        # Predicting one class for nearly all images is correct if nearly all belong to it.
        (make_probabilities(make_imbalanced_labels(20), 1.0), make_imbalanced_labels(20), 1),
        (make_probabilities(make_imbalanced_labels(4), 1.0), make_imbalanced_labels(4), 1),
    ],
)
def test_health_check_accepts_accurate_and_untrained_networks(probabilities, labels, best_accuracy):
    assert find_health_problem(probabilities, labels, best_accuracy, CLASSES) is None


@pytest.mark.parametrize(
    ("settings", "status", "advice"),
    [
        (
            {"rule": "qagrel", "network": "dense", "attention_rate": 0.1},
            "diverged",
            "Lower the rate from 0.1",
        ),
        ({"network": "sigmoid", "attention_rate": 0.05, "batch": 100}, "collapsed", "smaller batch than 100"),
    ],
)
def test_failure_ends_run_early_with_advice(tmp_path, settings, status, advice):
    with pytest.raises(agl.DivergedError, match=f"{status} after .*last healthy snapshot.*{advice}"):
        agl.train(out=tmp_path, **settings)
    record = agl.open_run(tmp_path).record
    assert (record.status, record.test_accuracy) == (status, None)
    assert record.metrics[-1].trials < 25_000
    assert agl.load(tmp_path).predict(agl.digits().images[::50]).isfinite().all()


@pytest.mark.parametrize(("rule", "pauses"), [("approx", False), ("ebp", True)])
def test_failed_run_resumes_from_last_healthy_snapshot(tmp_path, rule, pauses):
    data = agl.dataset("digits")
    images = data.test.images[::10] / 255
    options = TrainingOptions(rule=rule, network="tiny", epochs=8)
    trainer = train_steps(Trainer.start(data, options, tmp_path), 150)
    healthy_probabilities = trainer.network.predict(images)
    trainer.set_rates(Rates(attention_rate=5, weight_rate=None))
    if pauses:
        train_until(trainer, lambda: trainer.step == 160 or not trainer.is_active)
        trainer.save_and_close()
        trainer = Trainer.reopen(tmp_path) if trainer.record.status == "paused" else trainer
    train_until(trainer, lambda: not trainer.is_active)

    assert trainer.record.status in ("diverged", "collapsed")
    assert agl.open_run(tmp_path).record.snapshots[-1].step == 150
    assert agl.load(tmp_path).predict(images).allclose(healthy_probabilities, atol=1e-5)
    recovered = agl.resume(agl.open_run(tmp_path), epochs=6).record
    assert recovered.rates.attention_rate == recovered.settings.attention_rate
    assert recovered.test_accuracy > 0.88
    assert all(metrics.healthy for metrics in recovered.metrics if metrics.step >= 150)


def test_untrained_network_is_not_reported_as_collapsed(tmp_path):
    record = agl.train(network="sigmoid", attention_rate=1e-9, epochs=5, out=tmp_path).record
    assert record.status == "finished"
    assert "raise the rate" in record.message
