"""Every registered rule and architecture is complete."""

import pytest

import agl_core as agl
from agl_core.config.architectures import ARCHITECTURE_SPECS
from agl_core.config.rules import RULE_SPECS
from agl_core.config.training import RunSettings, TrainingOptions
from agl_core.learning.rules import Rule


@pytest.mark.parametrize("name", RULE_SPECS)
def test_rule_has_an_implementation_and_rates_on_every_architecture(name):
    spec = RULE_SPECS[name]
    implementation = spec.load_implementation()
    assert issubclass(implementation, Rule) if spec.uses_attention else callable(implementation)
    assert spec.default_architecture in ARCHITECTURE_SPECS
    assert [key for key, other in ARCHITECTURE_SPECS.items() if spec.rate_family not in other.rates] == []


def test_every_run_setting_is_a_described_option():
    specs = TrainingOptions.describe_settings()
    assert specs.keys() == RunSettings.model_fields.keys()
    assert [name for name, spec in specs.items() if not spec.description] == []


def test_unknown_setting_error_lists_the_known_ones():
    with pytest.raises(agl.AglError, match=r"rate cannot be 0\.1: there is no such setting.*attention_rate"):
        agl.train(rate=0.1)
