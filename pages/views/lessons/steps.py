"""Shows one step of a lesson: only its question until the user answers, then its view and explanation."""

from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from agl_core.errors import prefix_errors
from agl_core.lessons.claims import validate_claims
from agl_core.lessons.placeholders import fill_placeholders
from agl_core.lessons.schema import Lesson
from agl_core.rendering.templates import TEMPLATES
from pages.components.html_buttons import show_buttons
from pages.views.lessons.embedded_views import EmbeddedView, parse_view_link
from pages.views.lessons.lesson_list import VIEW, open_lesson


def validate_lesson(lesson: Lesson) -> list[EmbeddedView]:
    """Return each step's view, or raise AglError for the first invalid link, measure name or claim.

    Every step is validated, so that an error in a late step is reported when the lesson is opened.
    """
    views = []
    for index, step in enumerate(lesson.steps):
        with prefix_errors(lesson.describe_step(index)):
            views.append(view := parse_view_link(step.show))
            for name in step.measure_names:
                view.validate_measure_name(name)
            fraction_names = [name for name, measure in view.measures.items() if measure.is_fraction]
            validate_claims(step.claims, view.compute_measure, fraction_names)
    return views


def show_step(name: str, lesson: Lesson, next_lesson: str | None, settings_container: DeltaGenerator) -> None:
    """Show the current step of the lesson `name`, with its view's settings in `settings_container`."""
    step_index = VIEW.get_values()["step"] - 1
    step, view = lesson.steps[step_index], validate_lesson(lesson)[step_index]
    predictions: dict[tuple[str, int, str], int] = st.session_state.setdefault("predictions", {})
    question_key = name, step_index, step.question
    choice_index = predictions.get(question_key)
    is_unanswered = bool(step.question) and choice_index is None
    with prefix_errors(lesson.describe_step(step_index)):
        html = TEMPLATES.get_template("step.html.j2").render(
            lesson=lesson,
            step_index=step_index,
            step=step,
            choice_index=choice_index,
            is_unanswered=is_unanswered,
            image_uri=view.image_uri if is_unanswered else None,
            next_lesson=next_lesson,
            extra_measures={} if is_unanswered else view.format_extra_measures(step.placeholder_names),
            fill_placeholders=partial(fill_placeholders, format_measure=view.format_measure),
        )
        show_buttons(
            "step",
            html,
            {},
            choice=lambda value: predictions.update({question_key: int(value)}),
            reset=lambda _: predictions.pop(question_key, None),
            step=lambda value: VIEW.set(step=int(value)),
            lesson=open_lesson,
        )
        if not is_unanswered:
            view.show(f"{name}-{step_index}")
    with settings_container:
        show_buttons("step_settings", TEMPLATES.get_template("step_settings.html.j2").render(view=view), {})
