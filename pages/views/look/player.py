"""Sends whole episodes to the player, with a frame for each look."""

from typing import NamedTuple

from torch import Tensor

from agl_core.active_inference.episodes import Episode
from agl_core.rendering.encoding import encode_normalised_map
from agl_core.rendering.episode_views import EpisodeView, build_episode_view
from agl_core.rendering.player import build_episode_player_data
from agl_core.tracing.api import trace_class
from pages.components.player import register_player
from pages.components.trial_config import TrialConfig
from pages.services import network_references
from pages.services.executors import TRACE_EXECUTOR

_mount_player = register_player(
    "agl_looks",
    "episode.css",
    heading="Here attention chooses where the eye goes: to the place that should tell most about the answer.",
    slider_label="Look",
)


class EpisodePanel(NamedTuple):
    title: str
    episode: Episode
    user_answer: int | None = None
    """It can differ from the answer that the user's looks imply. None marks the agent's episode."""


def show_episode_panels(
    panels: list[EpisodePanel], url_options: dict[str, object], key: str = "looks_player"
) -> None:
    """Show one or two episodes in the player.

    `url_options` has either "urlParameters", the parameters that the player keeps in the URL, or
    "initialQuery", a query that sets its initial state.
    """
    _mount_player(key=key, data=build_episode_player_data([*map(_build_view, panels)]) | url_options)


def _build_view(panel: EpisodePanel) -> EpisodeView:
    episode = panel.episode
    answer = episode.answer if panel.user_answer is None else panel.user_answer
    gradcam_url = _render_gradcam(episode.scene.image, answer) if episode.settings.world == "digits" else ""
    return build_episode_view(
        episode, panel.title, answer, is_agent=panel.user_answer is None, gradcam_url=gradcam_url
    )


def _render_gradcam(image: Tensor, digit: int) -> str:
    """Return the default network's Grad-CAM after it attends to `digit` in `image`, shape (H, W)."""
    config = TrialConfig()
    network = network_references.load_network(config.network)
    maps = TRACE_EXECUTOR.submit(trace_class, network, image[None], str(digit), config).result().gradcam
    assert maps is not None
    return encode_normalised_map(maps[-1])
