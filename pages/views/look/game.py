"""A round against the agent: the user looks and answers, and then both episodes are shown."""

import secrets
from dataclasses import dataclass, field
from typing import NamedTuple

import streamlit as st

from agl_core.active_inference.api import sample_scene
from agl_core.active_inference.episodes import Episode, generate_frames
from agl_core.config.active_inference import LookSettings
from agl_core.rendering.episode_views import build_board_view
from agl_core.rendering.templates import TEMPLATES
from pages.components import query_state
from pages.components.html_buttons import show_buttons
from pages.services import visitor_state
from pages.views.look.background_inference import get_current_episode
from pages.views.look.player import EpisodePanel, show_episode_panels
from pages.views.look.state import LookView, get_link_values


class RoundResult(NamedTuple):
    is_user_correct: bool
    is_agent_correct: bool


@dataclass
class Round:
    """The state of one round. Its methods receive the value of a clicked button."""

    max_looks: int
    # Independent of the URL's seed, whose scene the user has already seen.
    seed: int = field(default_factory=lambda: secrets.randbits(62))
    positions: list[int] = field(default_factory=list)
    user_answer: int | None = None
    result: RoundResult | None = None
    agent_episode: Episode | None = None
    """Stored once the agent has answered, so that a change of settings cannot alter a finished round."""

    def add_glimpse(self, position: str) -> None:
        if self.user_answer is None and len(self.positions) < self.max_looks:
            self.positions.append(int(position))

    def submit_answer(self, answer: str) -> None:
        if self.user_answer is None:
            self.user_answer = int(answer)


def show_game(view: LookView) -> None:
    """Show the current round: the board until the user answers, then the score and both episodes."""
    rounds_key = f"rounds_{view.world}"
    rounds: list[Round] = visitor_state.get_value(rounds_key) or [Round(view.looks)]
    visitor_state.set_value(rounds_key, rounds)
    current = rounds[-1]
    if current.user_answer is None:
        current.max_looks = max(view.looks, len(current.positions))
        _show_board(view, current)
    else:
        _show_result(view, rounds)


def _replay_user_episode(view: LookView, current: Round) -> Episode:
    settings = LookSettings(world=view.world, looks=current.max_looks, seed=current.seed)
    scene = sample_scene(settings)
    frames = generate_frames(
        settings, scene, current.positions, with_information=current.user_answer is not None
    )
    return Episode(settings, scene, list(frames))


def _show_board(view: LookView, current: Round) -> None:
    board = build_board_view(_replay_user_episode(view, current))
    query_state.write_url(get_link_values())
    html = TEMPLATES.get_template("board.html.j2").render(board=board)
    show_buttons("board", html, {}, position=current.add_glimpse, answer=current.submit_answer)


def _show_result(view: LookView, rounds: list[Round]) -> None:
    current = rounds[-1]
    user_episode = _replay_user_episode(view, current)
    scene = user_episode.scene
    # Created first, so that it stays above the progress row that get_current_episode may add.
    score_row = st.container(horizontal=True, vertical_alignment="center", key="game_score")
    agent_settings = view.settings.model_copy(update={"seed": current.seed, "looks": current.max_looks})
    agent_episode = current.agent_episode or get_current_episode(agent_settings, scene)
    if agent_episode and agent_episode.has_ended:
        current.agent_episode = agent_episode
        current.result = RoundResult(
            current.user_answer == scene.answer, agent_episode.answer == scene.answer
        )

    def start_next_round() -> None:
        if rounds[-1] is current:
            current.agent_episode = None  # Only the result of a past round is shown.
            rounds.append(Round(view.looks))

    with score_row:
        st.button("Next round", type="primary", on_click=start_next_round)
        results = [game_round.result for game_round in rounds if game_round.result]
        user_score = sum(result.is_user_correct for result in results)
        agent_score = sum(result.is_agent_correct for result in results)
        st.markdown(
            f"It was **{scene.answer}**. "
            f"Right, of {len(results)}: **you {user_score}, the agent {agent_score}**."
        )
    panels = [EpisodePanel("You", user_episode, current.user_answer)]
    if agent_episode:
        panels.append(EpisodePanel("The agent", agent_episode))
    show_episode_panels(panels, {"urlParameters": query_state.add_global_parameters(get_link_values())})
