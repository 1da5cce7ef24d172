"""Answers the research question that a sweep's study names."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from agl_core.analysis import division, span, target
from agl_core.analysis.intervals import CONFIDENCE_LEVEL
from agl_core.analysis.results import Answer, InsufficientDataError
from agl_core.sweeps.record import Sweep
from agl_core.sweeps.summary import CellSummary, summarise_cells


class QuestionSpec(NamedTuple):
    compute_answer: Callable[[list[CellSummary]], Answer]
    variable_settings: set[str]
    """The settings in which cells may differ. A difference in any other would confound the answer."""


QUESTION_SPECS = {
    "span": QuestionSpec(span.compute_answer, {"span", "epochs", "attention_rate", "weight_rate"}),
    "division": QuestionSpec(division.compute_answer, {"span", "rule", "precision", "attention_rate"}),
    "target": QuestionSpec(target.compute_answer, set()),
}


def answer_of(sweep: Sweep) -> Answer | None:
    """Answer the `question` of a sweep's study, from the seeds whose runs have ended in every cell.

    Args:
        sweep: The result of `sweep` or `open_sweep`.

    Returns:
        The answer's `sentence`, `method` and `charts`, or None if the study has no question. If the sweep
        lacks the cells or seeds that the question needs, `sentence` says so and the others are empty.
    """
    if sweep.heading.question is None:
        return None
    spec = QUESTION_SPECS[sweep.heading.question]
    try:
        summaries = _select_paired_seeds(summarise_cells(sweep))
        _validate_no_confounds(summaries, spec.variable_settings)
        answer = spec.compute_answer(summaries)
    except InsufficientDataError as error:
        return Answer(f"No answer yet. {error}", "", [])
    seed_count = len(summaries[0].results)
    interval_note = (
        f"Brackets and bars are {CONFIDENCE_LEVEL:.0%} confidence intervals over {seed_count} paired seeds."
    )
    return answer._replace(method=f"{answer.method} {interval_note}")


def _select_paired_seeds(summaries: list[CellSummary]) -> list[CellSummary]:
    ended_seeds = [
        {seed for seed, result in summary.results.items() if result.has_ended} for summary in summaries
    ]
    seeds = sorted(set.intersection(*ended_seeds))
    if len(seeds) < 2:
        raise InsufficientDataError("It needs two or more seeds that have ended in every cell.")
    return [
        replace(summary, results={seed: summary.results[seed] for seed in seeds}) for summary in summaries
    ]


def _validate_no_confounds(summaries: list[CellSummary], variable_settings: set[str]) -> None:
    controlled = [
        {"data": summary.cell.fingerprint} | summary.cell.settings.model_dump(exclude=variable_settings)
        for summary in summaries
    ]
    if confounds := [name for name in controlled[0] if len({values[name] for values in controlled}) > 1]:
        raise InsufficientDataError(f"It needs all cells to have the same {', '.join(confounds)}.")
