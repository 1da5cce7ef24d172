"""The types of an answer and its charts."""

from typing import Literal, NamedTuple

ChartKind = Literal["settings", "frames", "runs"]


class ChartPoint(NamedTuple):
    """A value, with the bounds of its confidence interval if it has one."""

    series: str
    x: float
    y: float
    low: float | None = None
    high: float | None = None


class AnswerChart(NamedTuple):
    """The data and labels of a chart, independent of any plotting library."""

    title: str
    x_title: str
    y_title: str
    points: list[ChartPoint]
    kind: ChartKind = "settings"
    """What x is: a few values of a setting, the index of a frame, or a metric of individual runs."""
    is_difference: bool = False
    """Whether y = 0 means no effect."""
    y_domain: tuple[float, float] | None = None
    """The range of possible values, for charts in which a confidence interval can exceed it."""


class Answer(NamedTuple):
    """A conclusion in one sentence, a description of how it was measured, and the supporting charts."""

    sentence: str
    method: str
    charts: list[AnswerChart]


class InsufficientDataError(Exception):
    """A sweep lacks the cells or seeds that its question needs. The message names them."""
