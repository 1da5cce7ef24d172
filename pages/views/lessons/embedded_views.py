"""The views of other pages that a lesson's step can embed, and the measures that each provides."""

import math
import re
import reprlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any, ClassVar, NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

from agl_core import AglError
from agl_core.active_inference.api import compute_score, run_episode, run_episodes
from agl_core.active_inference.episodes import Episode
from agl_core.config.active_inference import LookSettings
from agl_core.rendering import encoding
from agl_core.rendering.panels import UnitIndex
from agl_core.sweeps.summary import summarise_cells
from agl_core.tracing.metrics import FRACTION_METRICS, TRIAL_METRICS
from agl_core.utils.formatting import format_number, format_percent
from agl_core.utils.toml_parsing import make_unknown_key_error
from pages.components import hidden_controls
from pages.components.navigation import OTHER_PAGES
from pages.components.player import TrialRequest, show_read_only_player
from pages.components.query_state import PLAYER_PARAMETERS, Model, QueryState, make_page_link
from pages.services import gallery_data, network_references
from pages.services.executors import TRACE_EXECUTOR
from pages.views.look import state as look_state
from pages.views.look.player import EpisodePanel, show_episode_panels
from pages.views.neurons import controls as neuron_controls
from pages.views.neurons import normalisation
from pages.views.neurons.models import show_model
from pages.views.results import report, sweep_selector
from pages.views.trial import state as trial_state
from pages.views.trial.player import make_trial_requests
from pages.views.trial.trial_image import get_current_input
from pages.views.trial.validation import find_invalid_values

ACCURACY_EPISODE_COUNT = 100
# Labels of the measures that no view displays. A step with a placeholder for one lists it above the view.
EXTRA_MEASURE_LABELS = {
    "right_learned": "Right class’s probability after learning",
    "alignment": "Cosine of the mean weight change with the label’s",
    "signs_changed": "Weights that change sign",
    "bend": "Bend of the β trajectories",
    "accuracy": f"Right in {ACCURACY_EPISODE_COUNT} worlds",
}


class Measure(NamedTuple):
    """A lazily computed value. A fraction is formatted as a percentage."""

    compute_value: Callable[[], float]
    is_fraction: bool = False


class EmbeddedView(ABC):
    """A view of another page. The constructor raises AglError if the link's `query` is invalid."""

    PAGE: ClassVar[str]
    """The page's URL path."""
    QUERY_STATES: ClassVar[tuple[QueryState[Any], ...]]
    PLAYER_PARAMETER_NAMES: ClassVar[tuple[str, ...]] = ()
    """The query parameters that the browser's player reads, in addition to those of QUERY_STATES."""
    image_uri: str | None = None
    """The input image, which is shown beside the question."""
    measures: Mapping[str, Measure]

    def __init__(self, query: dict[str, str]) -> None:
        self.query = {name: value for name, value in query.items() if name != hidden_controls.HIDE_PARAMETER}
        hidden_controls.parse_hide_parameter(
            query.get(hidden_controls.HIDE_PARAMETER, ""), self.PAGE or "trial"
        )
        valid_names = (
            *(name for state in self.QUERY_STATES for name in state.parameter_names),
            *self.PLAYER_PARAMETER_NAMES,
        )
        if unknown_names := [name for name in self.query if name not in valid_names]:
            raise make_unknown_key_error(unknown_names[0], unknown_names[0], valid_names)

    @abstractmethod
    def show(self, key: str) -> None:
        """Show the view, with `key` as the key of its player if it has one."""

    @property
    def link(self) -> str:
        return make_page_link(self.PAGE, self.query)

    def _parse_query(self, state: QueryState[Model]) -> Model:
        settings, errors = state.parse(self.query)
        if errors:
            raise AglError(errors[0])
        return settings

    def _validate_iteration(self, max_iteration: int) -> None:
        t = self.query.get("t", "0")
        if not re.fullmatch("[0-9]{1,9}", t) or int(t) > max_iteration:
            raise AglError(
                f"t cannot be {reprlib.repr(t)}: it should be an integer from 0 to {max_iteration}."
            )

    def format_extra_measures(self, names: list[str]) -> dict[str, list[str]]:
        """Return, by label, A's and B's values of the measures in `names` that the view does not display."""
        return {
            label: [self.format_measure(key) for key in (name, f"b_{name}") if key in self.measures]
            for name, label in EXTRA_MEASURE_LABELS.items()
            if name in names or f"b_{name}" in names
        }

    def validate_measure_name(self, name: str) -> None:
        if name not in self.measures:
            raise AglError(f"this view has no measure {reprlib.repr(name)}, only {', '.join(self.measures)}.")

    def compute_measure(self, name: str) -> float:
        return self.measures[name].compute_value()

    def format_measure(self, name: str) -> str:
        value = self.compute_measure(name)
        if not self.measures[name].is_fraction:
            return format_number(value, 3 if value == round(value, 0) or abs(value) >= 1 else 2)
        return format_percent(value, 1 if 0 < value < 0.1 or self.PAGE == "results" else 0)


class EmbeddedTrial(EmbeddedView):
    PAGE, QUERY_STATES = "", (trial_state.VIEW, *trial_state.CONFIGS)
    PLAYER_PARAMETER_NAMES = PLAYER_PARAMETERS

    def __init__(self, query: dict[str, str]) -> None:
        super().__init__(query)
        view = self._parse_query(trial_state.VIEW)
        configs = [self._parse_query(state) for state in trial_state.CONFIGS]
        values = (
            view.model_dump() | configs[0].model_dump() | {f"b_{name}": value for name, value in configs[1]}
        )
        for key, (_, message) in find_invalid_values(values).items():
            if view.compare or not key.startswith("b_"):
                raise AglError(message)
        if view.sample != trial_state.OWN_IMAGE:
            gallery_data.load_gallery_images(configs[0].network)
        elif not (view.drawing and network_references.load_network(configs[0].network).reads_digits):
            raise AglError(
                f"sample={view.sample} needs a drawing and a network that reads digits: "
                "a link contains no uploaded image."
            )
        trial_input = get_current_input(view, configs[0].network)
        assert trial_input
        self.image_uri = encoding.encode_image(trial_input.image)
        self.trials = make_trial_requests(
            view, configs[: 1 + view.compare], trial_input, trial_state.parse_linked_units(self.query)
        )
        self._validate_player_values()
        self.measures = {
            state.query_prefix + name: Measure(
                partial(_compute_trial_metric, trial, name), name in FRACTION_METRICS
            )
            for state, trial in zip(trial_state.CONFIGS, self.trials, strict=False)
            for name in TRIAL_METRICS
        }

    def _validate_player_values(self) -> None:
        self._validate_iteration(max(trial.config.span for trial in self.trials))
        if len(self.trials) == 1 and (unused_names := [name for name in self.query if name.startswith("b_")]):
            raise AglError(f"{unused_names[0]} has no effect without compare=true.")
        for state, trial in zip(trial_state.CONFIGS, self.trials, strict=False):
            flip_key, neuron_key = state.query_prefix + "flip", state.query_prefix + "neuron"
            if self.query.get(flip_key, "0") not in ("0", "1"):
                raise AglError(
                    f"{flip_key} cannot be {reprlib.repr(self.query[flip_key])}: it should be 1 or 0."
                )
            layer_sizes = [*map(math.prod, network_references.load_weights(trial.weights).unit_shapes)]
            unit = trial.requested_unit
            unit_exists = (
                isinstance(unit, UnitIndex)
                and unit.layer < len(layer_sizes)
                and unit.unit < layer_sizes[unit.layer]
            )
            if neuron_key in self.query and not unit_exists:
                raise AglError(
                    f"{neuron_key} cannot be {reprlib.repr(self.query[neuron_key])}: "
                    "it should be the indices of an existing layer and unit, as in 2:25."
                )

    def show(self, key: str) -> None:
        show_read_only_player(key, self.trials, urlencode(self.query))


@lru_cache(maxsize=1024)
def _compute_trial_metric(trial: TrialRequest, name: str) -> float:
    return TRACE_EXECUTOR.submit(lambda: TRIAL_METRICS[name](trial.run_trace(), trial.input.labels)).result()


class EmbeddedLook(EmbeddedView):
    PAGE, QUERY_STATES, PLAYER_PARAMETER_NAMES = "look", (look_state.VIEW,), ("t",)

    def __init__(self, query: dict[str, str]) -> None:
        super().__init__(query)
        self.view = view = self._parse_query(look_state.VIEW)
        if view.is_slow or view.mode == "play":
            raise AglError("a lesson cannot embed mode=play or belief=variational.")
        self._validate_iteration(view.looks)
        self.measures = {
            "looks": Measure(lambda: len(_run_cached_episode(view).places)),
            "doubt": Measure(lambda: _run_cached_episode(view).frames[-1].entropy_bits),
            "right": Measure(lambda: _run_cached_episode(view).answer == view.scene.answer),
            "accuracy": Measure(partial(_compute_accuracy, view.settings), is_fraction=True),
        }

    def show(self, key: str) -> None:
        show_episode_panels(
            [EpisodePanel("The agent", _run_cached_episode(self.view))],
            {"initialQuery": urlencode(self.query)},
            key,
        )


@lru_cache(maxsize=64)
def _run_cached_episode(view: look_state.LookView) -> Episode:
    return run_episode(view.settings, view.scene)


def _compute_accuracy(settings: LookSettings) -> float:
    return TRACE_EXECUTOR.submit(_score_episodes, settings).result()


@lru_cache(maxsize=64)
def _score_episodes(settings: LookSettings) -> float:
    return compute_score(run_episodes(settings, ACCURACY_EPISODE_COUNT)).accuracy


class EmbeddedNeurons(EmbeddedView):
    PAGE, QUERY_STATES = "neurons", (neuron_controls.VIEW,)

    def __init__(self, query: dict[str, str]) -> None:
        super().__init__(query)
        self.view = view = self._parse_query(neuron_controls.VIEW)
        self.measures = {
            "response_gain": Measure(lambda: normalisation.compute_view_gains(view)[0]),
            "contrast_gain": Measure(lambda: normalisation.compute_view_gains(view)[1]),
        }
        if view.model != "normalisation":
            self.measures = {}

    def show(self, key: str) -> None:
        show_model(self.view)


class EmbeddedResults(EmbeddedView):
    PAGE, QUERY_STATES = "results", (sweep_selector.VIEW,)

    def __init__(self, query: dict[str, str]) -> None:
        super().__init__(query)
        self.view = self._parse_query(sweep_selector.VIEW)
        if self.view.sweep == sweep_selector.CUSTOM_SWEEP:
            raise AglError(f"sweep cannot be {self.view.sweep!r}: a lesson can embed only a shipped sweep.")
        self.sweep = sweep_selector.load_shipped_sweeps()[self.view.sweep]
        self.measures = {
            f"{row.cell.data}_{row.settings['rule']}": Measure(partial(float, row.mean), is_fraction=True)
            for row in summarise_cells(self.sweep)
            if row.mean is not None and row.settings["span"] in (1, None)
        }

    def show(self, key: str) -> None:
        report.show_report(self.sweep, self.view.measure)


EMBEDDED_VIEWS: dict[str, Callable[[dict[str, str]], EmbeddedView]] = {
    "": EmbeddedTrial,
    "trial": EmbeddedTrial,
    "look": EmbeddedLook,
    "neurons": EmbeddedNeurons,
    "results": EmbeddedResults,
}


def parse_view_link(link: str) -> EmbeddedView:
    """Return the view that `link` describes, or raise AglError.

    The host and base path are ignored, so a link copied on one machine works on another.
    """
    try:
        parts = urlsplit(link if "://" in link else "/" + link.lstrip("./"))
    except ValueError:
        raise AglError(f"show cannot be {reprlib.repr(link)}: it should be a valid URL.") from None
    # The Trial page is at the root, which under a base path is any path that ends in a slash.
    last_segment = parts.path.rstrip("/").rpartition("/")[2].lower()
    is_root = ":" in last_segment or (
        "://" in link and parts.path.endswith("/") and last_segment not in OTHER_PAGES
    )
    page = "" if is_root and last_segment not in EMBEDDED_VIEWS else last_segment
    if page not in EMBEDDED_VIEWS:
        raise AglError(
            f"show cannot be {reprlib.repr(link)}: link to the Trial, Look, Neurons or Results page."
        )
    pairs = parse_qsl(parts.query, keep_blank_values=True)
    if duplicates := [name for name, count in Counter(name for name, _ in pairs).items() if count > 1]:
        raise AglError(f"the link has a duplicate parameter {reprlib.repr(duplicates[0])}.")
    return EMBEDDED_VIEWS[page](dict(pairs))
