import pytest
import torch

from agl_core.neuron_models.stimulus_pairs import (
    PAIR_MODELS,
    Stimulus,
    compute_modulation_index,
    compute_pair_responses,
)

PREFERRED = Stimulus(c=torch.tensor(0.5), L=10, alpha=torch.tensor(0.8))
OTHER = Stimulus(c=torch.tensor(0.25), L=4, alpha=torch.tensor(2.0))
BETA, SIGMA = 3, 0.1
# Table 1 for these values, with attention on neither stimulus, on PREFERRED and on OTHER.
EXPECTED_RESPONSES = {
    "Tuned normalisation": (6 / 1.0, 16 / 1.8, 8 / 2.0),
    "EMS-tuned, spatial": (5 / 1.1 + 1 / 0.75, 15 / 2.1 + 1 / 1.55, 3 / 1.25 + 5 / 2.1),
    "EMS-tuned, feature-based": (5 / 1.1 + 1 / 0.75, 15 / 1.1 + 1 / 0.75, 3 / 0.75 + 5 / 1.1),
}


@pytest.mark.parametrize("name", PAIR_MODELS)
def test_responses_match_table_1(name):
    responses = compute_pair_responses(PAIR_MODELS[name], PREFERRED, OTHER, BETA, SIGMA)
    assert [*map(float, responses)] == pytest.approx(EXPECTED_RESPONSES[name])


@pytest.mark.parametrize(("name", "expected"), [*zip(PAIR_MODELS, [0.37931, 0.23924, 0.27320], strict=True)])
def test_modulation_index_values(name, expected):
    model = PAIR_MODELS[name]
    modulation = compute_modulation_index(model, PREFERRED, OTHER, BETA, SIGMA)
    assert float(modulation) == pytest.approx(expected, abs=1e-5)
    assert float(compute_modulation_index(model, PREFERRED, OTHER, 1, SIGMA)) == pytest.approx(0, abs=1e-6)
