import pytest

import agl_core as agl
from agl_core.config.training import TrainingOptions
from agl_core.training.trainer import Trainer
from tests.support.runs import assert_same_result


def test_resume_is_bit_exact_with_optimiser_schedule_augmentation_and_subsampling(few_digits, tmp_path):
    recipe = {"optimiser": "muon", "decay": 0.1, "warmup": 0.5, "shift": 2, "flip": True}
    options = TrainingOptions(epochs=1, exploration=1, surprise=0.5, keep=0.5, **recipe)
    agl.train("few", out=tmp_path / "uninterrupted", **options.model_dump())
    trainer = Trainer.start(few_digits, options, tmp_path / "resumed")
    for _ in range(5):
        trainer.train_step()
    trainer.save_and_close()
    assert trainer.record.get_rate_scale(2) == pytest.approx(3 / 6)
    agl.resume(tmp_path / "resumed")
    assert_same_result(tmp_path / "resumed", tmp_path / "uninterrupted")
