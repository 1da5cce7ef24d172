from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

import agl_core as agl
from agl_core.rendering.summaries import find_most_changed_unit, select_spanning_units, summarise_layer


@pytest.fixture(scope="module")
def trace(mnist_conv):
    return agl.trace(mnist_conv, agl.digits().images[1440], span=4, attention_rate=5, select=1)


@given(
    st.lists(st.sampled_from([0.0, -0.5, 0.5]) | st.floats(-0.5, 0.5), min_size=1, max_size=150),
    st.integers(1, 9),
)
def test_selection_has_40_distinct_units_and_includes_both_extremes(values, repeat_count):
    gains = torch.tensor(values * repeat_count)
    units = select_spanning_units(gains)
    assert len(set(units)) == len(units) == min(40, len(gains))
    assert gains[units].count_nonzero() == min(40, gains.count_nonzero())
    assert gains[units].max().relu() == gains.max().relu()
    assert (-gains[units]).max().relu() == (-gains).max().relu()


def test_quantiles_and_peaks_cover_all_units(trace):
    summary = summarise_layer(trace, 1)
    quantiles = torch.tensor([0, 0.05, 0.95, 1])
    assert_close(
        summary.gain_quantiles, trace.gain[1].flatten(1).quantile(quantiles, dim=1, interpolation="nearest")
    )
    assert_close(summary.peak_response_gain.abs(), trace.response_gain[1].flatten(1).abs().amax(1))


def test_response_map_averages_the_channels_at_each_frame_and_position(trace):
    frame_count, channel_count, _, _ = trace.response[1].shape
    response = torch.zeros_like(trace.response[1])
    response[2, 0, 3, 5], response[2, -1, 3, 5], response[4, 1, 0, 13] = 1, 2, 8
    summary = summarise_layer(replace(trace, response=[trace.response[0], response, *trace.response[2:]]), 1)
    expected = torch.zeros(frame_count, 14, 14)
    expected[2, 3, 5], expected[4, 0, 13] = 3 / channel_count, 8 / channel_count
    assert_close(summary.response_map, expected)
    assert summarise_layer(trace, 2).response_map is None


def test_percent_gain_is_nan_for_a_unit_that_starts_inactive(trace):
    unit = int(((trace.response[1][0] == 0) & (trace.response[1][-1] > 0)).flatten().nonzero()[0])
    summary = summarise_layer(trace, 1, required_unit=unit)
    row = summary.units.index(unit)
    assert summary.history["response_gain"][row, -1] > 0
    assert summary.history["percent_gain"][row].isnan().all()


def test_bottom_right_corner_maps_to_the_last_position(trace):
    assert find_most_changed_unit(trace.response[1], x=1, y=1) % (14 * 14) == 14 * 14 - 1
