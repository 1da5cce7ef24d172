"""Prepares the values that the templates show for an active-inference episode and for the game board."""

from typing import NamedTuple

import torch

from agl_core.active_inference.episodes import Episode
from agl_core.rendering.encoding import ImageStrip, encode_image, encode_map_strip, encode_masked_image
from agl_core.rendering.templates import replace_minus_sign
from agl_core.utils.formatting import format_percent

MIN_INFORMATION_LIMIT_BITS = 0.01
# The stylesheet sizes the glimpses' labels for an image with this side.
LABEL_REFERENCE_SIZE = 28


class FrameCaptions(NamedTuple):
    """The texts of one frame. `position` and `observation` describe the look that preceded it."""

    position: str
    observation: str
    prediction: str
    confidence: str
    entropy: str
    action: str
    action_reason: str
    max_information: str


class GlimpseOutline(NamedTuple):
    """The square that one look observes, in image pixels."""

    x: int
    y: int
    size: int
    is_first_visit: bool
    opacities: dict[str, list[int]]
    """For "next", "current" and "visited", the opacity at each frame. The last value holds from then on."""


class EntropyCurve(NamedTuple):
    max_bits: float
    width: int
    points: str
    """SVG points. x is the frame index, and y runs from 0 at `max_bits` to 1 at 0 bits."""


class EpisodeView(NamedTuple):
    title: str
    is_agent: bool
    is_digit: bool
    answer: int
    correct_answer: int | None
    max_looks: int
    image_url: str
    image_size: int
    label_scale: float
    captions: list[FrameCaptions]
    glimpses: list[GlimpseOutline]
    observed_strip: ImageStrip
    belief_strip: ImageStrip
    information_strip: ImageStrip
    answer_probabilities: list[list[float]]
    """For each answer, its probability at each frame."""
    entropy_curve: EntropyCurve
    gradcam_url: str


class BoardCell(NamedTuple):
    """A position to look at. `row` and `column` count from 1."""

    row: int
    column: int
    measurement: float | None
    is_disabled: bool


class BoardView(NamedTuple):
    is_digit: bool
    grid_size: int
    answer_count: int
    remaining_looks: int
    observed_image_url: str
    cells: list[BoardCell]


def build_episode_view(
    episode: Episode, title: str, answer: int, is_agent: bool, gradcam_url: str = ""
) -> EpisodeView:
    """Return the view of `episode`, which the agent or a user ended with `answer`.

    `gradcam_url` is the map to show beside a digit, or "" if that map is empty.
    """
    frames, image_size = episode.frames, episode.world.side
    observed_images = torch.cat([episode.compute_observed_image(t) for t in range(len(frames))])
    belief_images = torch.cat([frame.image for frame in frames])[None].clamp(0, 1)
    return EpisodeView(
        title=title,
        is_agent=is_agent,
        is_digit=_is_digit(episode),
        answer=answer,
        correct_answer=episode.scene.answer,
        max_looks=episode.settings.looks,
        image_url=encode_image(episode.scene.image[None]),
        image_size=image_size,
        label_scale=image_size / LABEL_REFERENCE_SIZE,
        captions=[_build_captions(episode, t, answer, is_agent) for t in range(len(frames))],
        glimpses=[_build_glimpse_outline(episode, index) for index in range(len(episode.places))],
        observed_strip=ImageStrip(encode_masked_image(observed_images), image_size, image_size),
        belief_strip=ImageStrip(encode_image(belief_images), image_size, image_size),
        information_strip=_encode_information_strip(episode),
        answer_probabilities=torch.stack([frame.belief for frame in frames]).T.tolist(),
        entropy_curve=_build_entropy_curve(episode),
        gradcam_url=gradcam_url,
    )


def build_board_view(episode: Episode) -> BoardView:
    """Return the game board after the looks that a user has taken in `episode`."""
    world, visited, is_digit = episode.world, episode.places, _is_digit(episode)
    observed_image = episode.compute_observed_image(len(visited))
    remaining_looks = episode.settings.looks - len(visited)

    def build_cell(position: int) -> BoardCell:
        is_visited = position in visited
        measurement = (
            float(world.get_patch(observed_image, position)) if is_visited and not is_digit else None
        )
        # A digit's patches have no noise, so a second look at one would add nothing.
        is_disabled = remaining_looks == 0 or (is_digit and is_visited)
        return BoardCell(*_get_row_and_column(episode, position), measurement, is_disabled)

    return BoardView(
        is_digit=is_digit,
        grid_size=world.grid_side,
        answer_count=world.answer_count,
        remaining_looks=remaining_looks,
        observed_image_url=encode_masked_image(observed_image),
        cells=[build_cell(position) for position in range(world.position_count)],
    )


def _is_digit(episode: Episode) -> bool:
    return episode.settings.world == "digits"


def _get_row_and_column(episode: Episode, position: int) -> tuple[int, int]:
    row_index, column_index = divmod(position, episode.world.grid_side)
    return row_index + 1, column_index + 1


def _build_captions(episode: Episode, t: int, answer: int, is_agent: bool) -> FrameCaptions:
    frame = episode.frames[t]
    position, observation = _describe_previous_look(episode, t)
    action, action_reason = _describe_action(episode, t, answer, is_agent)
    prediction = int(frame.belief.argmax())
    noun = "line" if prediction == 1 else "lines"
    return FrameCaptions(
        position=position,
        observation=observation,
        prediction=f"“{prediction}”" if _is_digit(episode) else f"{prediction} {noun}",
        confidence=format_percent(float(frame.belief.max())),
        entropy=f"{frame.entropy_bits:.2f}",
        action=action,
        action_reason=action_reason,
        max_information=(
            "not worked out" if frame.information is None else f"at most {frame.information.max():.2f} bits"
        ),
    )


def _describe_previous_look(episode: Episode, t: int) -> tuple[str, str]:
    if t == 0:
        return "Nothing yet", "Only its prior"
    previous = episode.frames[t - 1]
    assert previous.place is not None and previous.seen is not None
    position = "Row {}, column {}".format(*_get_row_and_column(episode, previous.place))
    if _is_digit(episode):
        return position, f"A {episode.world.patch_side}×{episode.world.patch_side} patch"
    return position, replace_minus_sign(f"It measures {float(previous.seen):.2f}")


def _describe_action(episode: Episode, t: int, answer: int, is_agent: bool) -> tuple[str, str]:
    frame = episode.frames[t]
    if frame.place is not None:
        action = "Look again" if t else "Look"
        if frame.information is None:
            return action, "As its policy says"
        return action, f"{frame.information[frame.place]:.2f} bits expected there"
    action = f"Answer {answer} {'✓' if answer == episode.scene.answer else '✕'}"
    if t == episode.settings.looks:
        return action, "No looks are left"
    return action, "No look is worth the wait" if is_agent else "Your choice"


def _build_glimpse_outline(episode: Episode, index: int) -> GlimpseOutline:
    position = episode.places[index]
    y, x = episode.world.get_patch_origin(position)
    # Look `index` is chosen at frame `index` and observed at the frame after it.
    earlier_frames = [0] * index
    return GlimpseOutline(
        x=x,
        y=y,
        size=episode.world.patch_side,
        is_first_visit=position not in episode.places[:index],
        opacities={
            "next": [*earlier_frames, 1, 0],
            "current": [*earlier_frames, 0, 1, 0],
            "visited": [*earlier_frames, 0, 1, 1],
        },
    )


def _encode_information_strip(episode: Episode) -> ImageStrip:
    grid_size = episode.world.grid_side
    empty_map = torch.zeros(grid_size**2)
    maps = torch.stack(
        [empty_map if each.information is None else each.information for each in episode.frames]
    )
    # Each frame has its own scale, since late information gains are far below early ones.
    limits = maps.abs().amax(1, keepdim=True).clamp_min(MIN_INFORMATION_LIMIT_BITS)
    return encode_map_strip((maps / limits).view(-1, grid_size, grid_size), 1)


def _build_entropy_curve(episode: Episode) -> EntropyCurve:
    entropies = [frame.entropy_bits for frame in episode.frames]
    max_bits = max(entropies)
    points = " ".join(f"{t},{1 - bits / max_bits:.3f}" for t, bits in enumerate(entropies))
    return EntropyCurve(max_bits, width=max(len(entropies) - 1, 1), points=points)
