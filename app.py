"""The app's entry point: styles, page routing and middleware. Start it with `streamlit run app.py`."""

import streamlit as st
from starlette.middleware import Middleware

from agl_core.errors import AglError, translate_memory_errors
from agl_core.paths import ASSETS_DIRECTORY
from pages.components.errors import show_error
from pages.components.navigation import build_pages
from pages.services import classroom
from pages.services.host_filter import LoopbackHostMiddleware
from pages.services.identity import VisitorCookieMiddleware


def main() -> None:
    st.set_page_config("AGL: attention-guided learning", str(ASSETS_DIRECTORY / "icon.svg"), layout="wide")
    st.html(ASSETS_DIRECTORY / "styles" / "app.css")
    st.html(ASSETS_DIRECTORY / "styles" / "neurons.css")
    try:
        with translate_memory_errors():
            st.navigation(list(build_pages().values()), position="hidden").run()
    except AglError as error:
        show_error(str(error))


# `main` is a callable because, with a `pages` directory, Streamlit would skip this script if the first
# request were a deep link.
app = st.App(
    main,
    middleware=[Middleware(LoopbackHostMiddleware), Middleware(VisitorCookieMiddleware)],
    routes=[classroom.make_teacher_route()],
    lifespan=classroom.run_lifespan,
)
