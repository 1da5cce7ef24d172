"""The Lessons page: each step asks for a prediction, and then shows the view that tests it."""

import streamlit as st

from agl_core import AglError
from agl_core.lessons.schema import list_lesson_files, read_lesson
from pages.components import query_state
from pages.components.errors import show_error
from pages.components.navigation import show_navigation
from pages.views.lessons import lesson_list, steps

with st.container(key="errors"):
    query_state.load_from_query(lesson_list.VIEW)
    show_navigation("lessons", lesson_list.VIEW.to_query)

paths = list_lesson_files()
with st.sidebar:
    name = lesson_list.show_lesson_list(paths)
    settings_container = st.container()
    lesson_list.show_authoring_help(paths[name])

try:
    lesson = read_lesson(paths[name])
    lesson_list.clamp_step(lesson)
    query_state.write_url(lesson_list.VIEW.to_query())
    steps.show_step(name, lesson, lesson_list.get_next_lesson(name, paths), settings_container)
except AglError as error:
    show_error(str(error))
