"""The sidebar's list of lessons, and the session's current lesson and step."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import streamlit as st
from pydantic import Field, field_validator

from agl_core import AglError
from agl_core.config.base import Settings
from agl_core.lessons.schema import MAX_STEPS, Lesson, list_lesson_files, read_lesson
from agl_core.paths import get_lessons_directory
from agl_core.rendering.templates import TEMPLATES
from pages.components.html_buttons import show_buttons
from pages.components.query_state import QueryState
from pages.services import classroom


class LessonsView(Settings):
    """The page's query parameters. `step` is one-based."""

    lesson: str = "1-one-trial"
    step: Annotated[int, Field(ge=1, le=MAX_STEPS)] = 1

    @field_validator("lesson")
    @classmethod
    def _validate_lesson_name(cls, lesson: str) -> str:
        if lesson not in (names := list_lesson_files()):
            raise ValueError(f"it should be one of {', '.join(names)}")
        return lesson


VIEW = QueryState(LessonsView, "lessons_")


def show_lesson_list(paths: dict[str, Path]) -> str:
    """Show a button for each of `paths`, and return the name of the current lesson."""
    if VIEW.get_values()["lesson"] not in paths:  # Its file has been removed.
        VIEW.set(**LessonsView().model_dump())
    name: str = VIEW.get_values()["lesson"]
    titles = {lesson_name: _read_title(path) for lesson_name, path in paths.items()}
    html = TEMPLATES.get_template("lessons.html.j2").render(titles=titles)
    show_buttons("lesson_list", html, {"lesson": name}, lesson=open_lesson)
    return name


def show_authoring_help(path: Path) -> None:
    """Offer a copy of the lesson at `path` to edit, except to a guest."""
    if not classroom.is_guest():
        with suppress(OSError):  # Lessons still work if AGL_HOME is read-only.
            get_lessons_directory().mkdir(parents=True, exist_ok=True)
        with st.expander("Write your own"):
            st.text(
                f"Edit a copy, save it as a .toml file in {get_lessons_directory()}, and reload this page."
            )
            st.download_button("Copy this lesson", path.read_bytes, f"my-{path.name}", on_click="ignore")


def open_lesson(name: str) -> None:
    VIEW.set(lesson=name, step=1)


def clamp_step(lesson: Lesson) -> None:
    VIEW.set(step=min(VIEW.get_values()["step"], len(lesson.steps)))


def get_next_lesson(name: str, paths: dict[str, Path]) -> str | None:
    return dict(zip(paths, list(paths)[1:], strict=False)).get(name)


def _read_title(path: Path) -> str:
    try:
        return read_lesson(path).title
    except AglError:
        return f"{path.name} (has a mistake)"
