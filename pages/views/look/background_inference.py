"""Runs the agent for the Look page. A slow belief runs in a background thread that the user can stop."""

import threading
import time
from contextlib import suppress

import streamlit as st

from agl_core.active_inference.api import run_episode
from agl_core.active_inference.environments import Scene
from agl_core.active_inference.episodes import Episode, EpisodeFrame, generate_frames
from agl_core.config.active_inference import LookSettings
from pages.components import query_state
from pages.views.look.player import EpisodePanel, show_episode_panels
from pages.views.look.state import LookView, get_link_values

POLL_INTERVAL_SECONDS = 0.3
# A thread that is not polled for this long stops. Browsers throttle a hidden tab's timers to one a minute.
POLL_TIMEOUT_SECONDS = 90
THREAD_KEY = "inference_thread"


class _InferenceStoppedError(Exception):
    """Raised from the progress callback to end the thread."""


class InferenceThread:
    """Generates an episode's `frames` in a daemon thread, which starts on construction."""

    def __init__(self, settings: LookSettings, scene: Scene) -> None:
        self.settings, self.scene = settings, scene
        self.frames: list[EpisodeFrame] = []
        self.step = self.step_count = 0
        # Fits started for the current frame: first the posterior, then the simulated observations.
        self.fit_count = 0
        self.is_stop_requested = False
        self.last_poll_time = time.monotonic()
        self.thread = threading.Thread(target=self._generate_frames, daemon=True)
        self.thread.start()

    def request_stop(self) -> None:
        """End the thread at its next optimisation step."""
        self.is_stop_requested = True

    @property
    def is_running(self) -> bool:
        return self.thread.is_alive() and not self.is_stop_requested

    def _generate_frames(self) -> None:
        with suppress(_InferenceStoppedError):
            for frame in generate_frames(self.settings, self.scene, progress=self._record_progress):
                self.frames.append(frame)
                self.fit_count = 0

    def _record_progress(self, step: int, step_count: int) -> None:
        self.step, self.step_count = step, step_count
        if step == 0:
            self.fit_count += 1
        if self.is_stop_requested or time.monotonic() - self.last_poll_time > POLL_TIMEOUT_SECONDS:
            raise _InferenceStoppedError


def show_episode(view: LookView) -> None:
    """Show the agent's episode for `view`, and keep the URL up to date."""
    if episode := get_current_episode(view.settings, view.scene):
        show_episode_panels(
            [EpisodePanel("The agent", episode)],
            {"urlParameters": query_state.add_global_parameters(get_link_values())},
        )
    else:
        query_state.write_url(get_link_values())


def get_current_episode(settings: LookSettings, scene: Scene) -> Episode | None:
    """Return the agent's episode.

    For a slow belief, show the thread's progress and return the frames so far, or None if there are none.
    """
    inference: InferenceThread | None = st.session_state.get(THREAD_KEY)
    if inference and not (inference.settings == settings and inference.scene.image.equal(scene.image)):
        inference.request_stop()
        inference = st.session_state[THREAD_KEY] = None
    if not settings.is_slow:
        return run_episode(settings, scene)
    inference = st.session_state[THREAD_KEY] = inference or InferenceThread(settings, scene)
    # Read before the frames, or a thread that ends in between would appear to have stopped early.
    is_running = inference.is_running
    episode = Episode(settings, scene, [*inference.frames]) if inference.frames else None
    with st.container(horizontal=True, vertical_alignment="center", key="inference_progress"):
        if is_running:
            st.button("Stop", on_click=inference.request_stop)
            _show_progress(inference, len(episode.frames) if episode else 0)
        elif not (episode and episode.has_ended):
            st.button("Start again", on_click=lambda: st.session_state.pop(THREAD_KEY, None))
            st.text("Stopped before it had answered.")
    return episode


@st.fragment(run_every=POLL_INTERVAL_SECONDS)
def _show_progress(inference: InferenceThread, shown_frame_count: int) -> None:
    inference.last_poll_time = time.monotonic()
    if len(inference.frames) != shown_frame_count or not inference.is_running:
        st.rerun()
    task = "imagining five outcomes at every pixel" if inference.fit_count > 1 else "fitting its belief"
    step, step_count = inference.step, inference.step_count
    text = (
        f"After {shown_frame_count} of {inference.settings.looks} looks: {task}, step {step} of {step_count}"
    )
    st.progress(step / max(step_count, 1), text if step_count else "Waiting to start")
