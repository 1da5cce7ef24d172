"""The question `target`: does attention move Grad-CAM onto the target, more than in two controls?"""

import statistics

from agl_core.analysis.intervals import Interval, ValuesBySeed
from agl_core.analysis.results import Answer, AnswerChart, ChartPoint, InsufficientDataError
from agl_core.config.sweeps import GAIN_CONDITIONS, GainCondition
from agl_core.data.builtin import CLUTTERED_DATASET
from agl_core.sweeps.record import TargetOverlap
from agl_core.sweeps.run_metrics import OVERLAP_SETTINGS
from agl_core.sweeps.summary import CellSummary

# By the keys of `RunResult.focus`.
GROUP_TITLES = {"misread": "Digits that it misreads", "read": "Digits that it reads rightly"}
CONDITION_LABELS: dict[GainCondition, str] = {
    "target": "attending to the digit",
    "rival": "to its likeliest rival",
    "shuffled": "gains shuffled",
}

OverlapsBySeed = dict[int, TargetOverlap]


def compute_answer(summaries: list[CellSummary]) -> Answer:
    """Compare the change in overlap under each gain condition. The verdict uses the misclassified images."""
    results = summaries[0].results
    has_overlaps = all(GROUP_TITLES.keys() <= result.focus.keys() for result in results.values())
    if len(summaries) > 1 or not has_overlaps:
        raise InsufficientDataError(
            f"It needs one cell, of a network with convolutions that learns {CLUTTERED_DATASET}."
        )
    overlaps = {
        group: {seed: result.focus[group] for seed, result in results.items()} for group in GROUP_TITLES
    }
    frame_count = min(
        len(curve)
        for result in results.values()
        for overlap in result.focus.values()
        for curve in overlap.shares.values()
    )
    return Answer(
        _format_conclusion(overlaps["misread"]),
        " ".join(_describe_group(title, overlaps[group]) for group, title in GROUP_TITLES.items()),
        [_build_chart(title, overlaps[group], frame_count) for group, title in GROUP_TITLES.items()],
    )


def _compute_changes(overlaps: OverlapsBySeed, condition: GainCondition, frame: int = -1) -> ValuesBySeed:
    """Return the change in overlap from frame 0 to `frame`, in percentage points."""
    curves = {seed: overlap.shares[condition] for seed, overlap in overlaps.items()}
    return {seed: 100 * (curve[frame] - curve[0]) for seed, curve in curves.items()}


def _format_conclusion(overlaps: OverlapsBySeed) -> str:
    changes = {condition: _compute_changes(overlaps, condition) for condition in GAIN_CONDITIONS}
    intervals = {condition: Interval.from_values(values) for condition, values in changes.items()}
    exceeds_controls = all(
        Interval.from_differences(changes["target"], changes[control]).low > 0
        for control in GAIN_CONDITIONS[1:]
    )
    if intervals["target"].low <= 0:
        verdict = "No"
    else:
        verdict = "Yes" if exceeds_controls else "No more than in a control"
    return (
        f"{verdict}: where the network misreads a digit, {OVERLAP_SETTINGS.span} iterations of attending "
        f"to it change the share of Grad-CAM on it by {intervals['target']:.1f} points, "
        f"attending to the rival by {intervals['rival']:.1f}, "
        f"and shuffled gains by {intervals['shuffled']:.1f}."
    )


def _describe_group(title: str, overlaps: OverlapsBySeed) -> str:
    image_count = statistics.fmean(overlap.pictures for overlap in overlaps.values())
    area = statistics.fmean(overlap.area for overlap in overlaps.values())
    initial_overlap = statistics.fmean(overlap.shares["target"][0] for overlap in overlaps.values())
    return (
        f"{title}: {image_count:,.0f} a seed, whose digit’s box covers {area:.0%} of the image and holds "
        f"{initial_overlap:.0%} of the map before attention."
    )


def _build_chart(title: str, overlaps: OverlapsBySeed, frame_count: int) -> AnswerChart:
    points = [
        ChartPoint(label, frame, *Interval.from_values(_compute_changes(overlaps, condition, frame)))
        for condition, label in CONDITION_LABELS.items()
        for frame in range(frame_count)
    ]
    return AnswerChart(
        title, "Iteration", "On the digit, points more", points, kind="frames", is_difference=True
    )
