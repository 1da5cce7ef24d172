"""Checks each verdict on synthetic results, for which the correct answer is known."""

import pytest
from scipy import stats

import agl_core as agl
from agl_core.analysis.api import answer_of
from agl_core.analysis.intervals import Interval
from agl_core.sweeps.record import SHIPPED_RESULTS_DIRECTORY, CurvePoint, TargetOverlap

SEED_NOISE = [0.0, 0.02, -0.03, 0.01, -0.01]


def make_synthetic_sweep(name, make_fields):
    """Return the shipped sweep `name`, with each result updated by `make_fields(settings, seed)`."""
    sweep = agl.open_sweep(SHIPPED_RESULTS_DIRECTORY / name)
    for cell in sweep.cells:
        for seed, run in cell.runs.items():
            sweep.results[run] = sweep.results[run].model_copy(update=make_fields(cell.settings, seed))
    return sweep


def test_interval_matches_paired_t_test():
    first, second = [3.0, 5.5, 4.0, 9.0, 7.0], [2.0, 5.0, 4.5, 7.0, 6.0]
    interval = Interval.from_differences(dict(enumerate(first)), dict(reversed([*enumerate(second)])))
    assert interval == pytest.approx((0.8, *stats.ttest_rel(first, second).confidence_interval(0.95)))


def test_interval_format_has_signs_and_bounds():
    assert f"{Interval(-1, -2.26, 0.5):.1f}" == "−1.0 (−2.3 to +0.5)"


@pytest.mark.parametrize(
    ("improvement", "verdict"), [(0, "No:"), (0.005, "For the samples, but not for the time:"), (0.1, "Yes:")]
)
def test_span_verdict_compares_equal_samples_and_equal_time(improvement, verdict):
    def make_fields(settings, seed):
        accuracy = 0.7 + SEED_NOISE[seed] + improvement * (settings.span > 1) + 0.01 * settings.epochs
        # The cell with the best validation accuracy does not have the best test accuracy.
        is_best_on_validation = settings.weight_rate == 0.03
        return {
            "test_accuracy": accuracy + 0.05 * (settings.span > 1 and not is_best_on_validation),
            "curve": [CurvePoint(1, 0.5 + 0.1 * is_best_on_validation, None)],
            "epochs": settings.epochs,
            "seconds": settings.epochs * settings.span,
        }

    answer = answer_of(make_synthetic_sweep("question-1", make_fields))
    assert answer.sentence.startswith(verdict) and "given 2, 4, 8, 8 epochs" in answer.method
    points = {(point.series, point.x): point.y for point in answer.charts[0].points}
    assert (points["same samples", 5], points["same time", 5]) == pytest.approx(
        (100 * improvement, 100 * improvement - 3)
    )


@pytest.mark.parametrize(
    ("failing", "verdict"),
    [
        ({("heb", "full"), ("heb", "float64")}, "Division, not rounding"),
        ({("heb", "full"), ("clipped", "full")}, "Rounding, not division"),
        ({("heb", "full")}, "These runs do not tell"),
        (set(), "It does not clearly fail"),
    ],
)
def test_division_verdict_follows_which_variants_fail(failing, verdict):
    def make_fields(settings, seed):
        fails = (settings.rule, settings.precision) in failing and settings.span > 1
        return {"test_accuracy": 0.4 - SEED_NOISE[seed] if fails else 0.9 + SEED_NOISE[seed]}

    assert answer_of(make_synthetic_sweep("question-2", make_fields)).sentence.startswith(verdict)


@pytest.mark.parametrize(
    ("target", "rival", "verdict"),
    [(0.1, 0, "Yes:"), (0.1, 0.1, "No more than in a control:"), (-0.1, 0, "No:")],
)
def test_target_verdict_requires_exceeding_both_controls(target, rival, verdict):
    def make_fields(settings, seed):
        start, changes = 0.5 + 9 * SEED_NOISE[seed], {"target": target, "rival": rival, "shuffled": 0}
        curves = {
            condition: [start, start + change + SEED_NOISE[seed] / 9] for condition, change in changes.items()
        }
        return {
            "focus": dict.fromkeys(("read", "misread"), TargetOverlap(pictures=9, area=0.1, shares=curves))
        }

    assert answer_of(make_synthetic_sweep("question-3", make_fields)).sentence.startswith(verdict)


@pytest.mark.parametrize(
    ("number", "change", "expected_reason"),
    [
        (1, {"rule": "ebp"}, "the same rule."),
        (2, {"batch": 7, "keep": 0.5}, "the same keep, batch."),
        (2, {"precision": "auto", "span": 2}, "one precision besides float64."),
    ],
)
def test_confounded_cells_give_no_answer(number, change, expected_reason):
    sweep = agl.open_sweep(SHIPPED_RESULTS_DIRECTORY / f"question-{number}")
    sweep.cells[0].settings = sweep.cells[0].settings.model_copy(update=change)
    assert answer_of(sweep).sentence.endswith(expected_reason)


def test_variant_that_fails_in_some_seeds_is_inconclusive():
    def make_fields(settings, seed):
        fails = seed < 2 if settings.precision == "float64" else settings.rule != "approx"
        return {"test_accuracy": 0.4 - SEED_NOISE[seed] if fails else 0.9 + SEED_NOISE[seed]}

    assert answer_of(make_synthetic_sweep("question-2", make_fields)).sentence.startswith(
        "These runs do not tell"
    )


def test_positive_span_verdict_quotes_best_span():
    def make_fields(settings, seed):
        return {"test_accuracy": 0.7 + SEED_NOISE[seed] + 0.1 * (settings.span == 5)}

    sentence = answer_of(make_synthetic_sweep("question-1", make_fields)).sentence
    assert sentence.startswith("Yes") and "in the same time T = 5 differs by +10.00" in sentence


def test_answer_uses_only_seeds_ended_in_every_cell():
    sweep = agl.open_sweep(SHIPPED_RESULTS_DIRECTORY / "question-2")
    for seed, cell in zip((0, 1, 2), sweep.cells, strict=False):
        del sweep.results[cell.runs[seed]]
    assert answer_of(sweep).method.endswith("over 2 paired seeds.")
    del sweep.results[sweep.cells[-1].runs[3]]
    assert answer_of(sweep).sentence.startswith("No answer yet. It needs two or more seeds")


@pytest.mark.parametrize(("name", "question"), [(1, "division"), (1, "target"), (3, "span"), (3, "division")])
def test_missing_cells_give_no_answer(name, question):
    sweep = agl.open_sweep(SHIPPED_RESULTS_DIRECTORY / f"question-{name}")
    sweep.heading = sweep.heading.model_copy(update={"question": question})
    assert answer_of(sweep).sentence.startswith("No answer yet. It needs")
