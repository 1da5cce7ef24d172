"""The Trial page's row of snapshots."""

from pages.components.html_buttons import show_buttons
from pages.components.query_state import QueryState
from pages.components.timeline import render_timeline
from pages.components.trial_config import TrialConfig
from pages.services.network_references import parse_network_name
from pages.services.trial_input import TrialInput
from pages.views.trial import state


def show_timeline(config: QueryState[TrialConfig], trial_input: TrialInput) -> None:
    """Show the snapshots of `config`'s network, if it has any. A click selects one as the network."""
    reference = parse_network_name(config.get_current().network)
    if not (entries := reference.list_timeline_entries()):
        return
    weights = reference.find_weights()
    setting_label = "AB"[state.CONFIGS.index(config)] if state.VIEW.get_current().compare else ""
    show_buttons(
        "snapshots",
        render_timeline(entries, trial_input, setting_label=setting_label),
        {"network": next((entry.name for entry in entries if entry.weights == weights), "")},
        network=lambda name: config.set(network=name),
    )
