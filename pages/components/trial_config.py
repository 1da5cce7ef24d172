"""The network, attended class and settings of one trial on a page."""

from typing import Annotated

from pydantic import Field

from agl_core.config.learning import CLASS_RANKS, DEFAULT_TRACE_SPAN, TrialOptions, TrialSettings
from agl_core.tracing.defaults import resolve_trial_options
from pages.services import network_references

MAX_SPAN = 200
RANK_LABELS = dict(zip(CLASS_RANKS, ("Its own choice", "The runner-up"), strict=True))


class TrialConfig(TrialOptions):
    """One panel's settings. A rule or rate is None, the network's default, until the user chooses it."""

    network: str = "mnist-conv"
    attend: str = "runner-up"
    span: Annotated[int, Field(ge=1, le=MAX_SPAN)] = DEFAULT_TRACE_SPAN

    def resolve(self) -> TrialSettings:
        """Return the settings with the network's defaults filled in. Raises AglError if they conflict."""
        return resolve_trial_options(network_references.load_network(self.network), self)


def list_attend_options(classes: tuple[str, ...]) -> list[str]:
    """Return the valid values of `attend` for a network with `classes`."""
    return list(dict.fromkeys([*CLASS_RANKS, *classes]))
