"""The question `division`: does heb fail at larger T from rounding, or from division by a drive near zero?"""

import statistics

from agl_core.analysis.intervals import Interval, compute_mean_by_seed, get_accuracy_percentages
from agl_core.analysis.results import Answer, AnswerChart, ChartPoint, InsufficientDataError
from agl_core.sweeps.record import RunResult
from agl_core.sweeps.summary import CellSummary

HEB, HEB_FLOAT64, CLIPPED, APPROX = VARIANTS = ("heb", "heb in float64", "clipped", "approx")
DIVIDING_VARIANTS = (HEB, HEB_FLOAT64, CLIPPED)
# Keyed by whether float64 removes heb's loss of accuracy, and whether clipping does.
VERDICTS: dict[tuple[bool | None, bool | None], str] = {
    (False, True): "Division, not rounding",
    (True, False): "Rounding, not division",
    (False, False): "Neither cure works",
}
INCONCLUSIVE_VERDICT = "These runs do not tell the two apart"


def compute_answer(summaries: list[CellSummary]) -> Answer:
    """Compare each variant with approx, at the largest attention rate and pooled over the spans above 1."""
    rate = max(summary.cell.settings.attention_rate for summary in summaries)
    summaries = [summary for summary in summaries if summary.cell.settings.attention_rate == rate]
    cells = {(_get_variant(summary), summary.cell.settings.span): summary for summary in summaries}
    if len(cells) < len(summaries):
        raise InsufficientDataError("It needs each rule in only one precision besides float64.")
    spans = sorted({span for _, span in cells if all((variant, span) in cells for variant in VARIANTS)})
    if not (longer_spans := [span for span in spans if span > 1]):
        raise InsufficientDataError(
            "It needs heb, heb in float64, clipped and approx, at one rate and a span above 1."
        )
    accuracies = {
        variant: compute_mean_by_seed(get_accuracy_percentages(cells[variant, span]) for span in longer_spans)
        for variant in VARIANTS
    }
    differences = {
        variant: Interval.from_differences(accuracies[variant], accuracies[APPROX])
        for variant in DIVIDING_VARIANTS
    }
    sentence = (
        f"{_choose_verdict(differences)}: from T = {longer_spans[0]}, heb differs from approx by "
        f"{differences[HEB]:.1f} points, in float64 by {differences[HEB_FLOAT64]:.1f}, "
        f"and with β / u clipped by {differences[CLIPPED]:.1f}."
    )
    results = {
        variant: [result for span in longer_spans for result in cells[variant, span].results.values()]
        for variant in DIVIDING_VARIANTS
    }
    method = " ".join(f"Under {variant}, {_describe_failures(results[variant])}." for variant in results)
    span_points = [
        ChartPoint(variant, span, *Interval.from_values(get_accuracy_percentages(cells[variant, span])))
        for variant in VARIANTS
        for span in spans
    ]
    quotient_points = [
        ChartPoint(variant, result.largest_quotient, 100 * (result.test_accuracy or 0))
        for variant in results
        for result in results[variant]
        if result.largest_quotient
    ]
    y_title, y_domain = "Test accuracy, %", (0, 100)
    charts = [
        AnswerChart(f"At attention rate {rate:g}", "Span T", y_title, span_points, y_domain=y_domain),
        AnswerChart(
            f"Each run from T = {longer_spans[0]}",
            "Its largest β / u",
            y_title,
            quotient_points,
            kind="runs",
            y_domain=y_domain,
        ),
    ]
    return Answer(sentence, method, charts)


def _get_variant(summary: CellSummary) -> str:
    settings = summary.cell.settings
    return f"{settings.rule} in float64" if settings.precision == "float64" else settings.rule


def _choose_verdict(differences: dict[str, Interval]) -> str:
    if differences[HEB].high >= 0:
        return "It does not clearly fail here"
    loss = differences[HEB].mean
    key = _is_loss_removed(differences[HEB_FLOAT64], loss), _is_loss_removed(differences[CLIPPED], loss)
    return VERDICTS.get(key, INCONCLUSIVE_VERDICT)


def _is_loss_removed(difference: Interval, loss: float) -> bool | None:
    """Compare a variant's `difference` from approx with heb's, `loss`, which is negative.

    False if significantly more than a tenth of `loss` remains, else True if significantly less than half
    remains, else None.
    """
    if difference.high < loss / 10:
        return False
    return True if difference.low > loss / 2 else None


def _describe_failures(results: list[RunResult]) -> str:
    failed_count = sum(result.has_failed for result in results)
    quotient = statistics.median(result.largest_quotient for result in results)
    quotient_text = f"{quotient:.1f}" if quotient < 10 else f"{quotient:,.0f}"
    return (
        f"{failed_count} of {len(results)} runs collapsed, "
        f"and the median run’s largest β / u was {quotient_text}"
    )
