"""Measures how much of a class's Grad-CAM lies on its object, in each frame of attention."""

from itertools import islice

import torch
from torch import Tensor
from torch.nn import functional as F

from agl_core.config.learning import TrialSettings
from agl_core.config.sweeps import GAIN_CONDITIONS
from agl_core.data.builtin import ClutteredImages
from agl_core.learning.attention import Activity, attend, run_attended_pass, run_unattended_pass
from agl_core.learning.rules import FIXED_GAIN_RULE, make_rule
from agl_core.networks.network import Network
from agl_core.tracing.gradcam import compute_pass_gradcam


@torch.inference_mode()
def compute_target_overlap(
    network: Network, scenes: ClutteredImages, settings: TrialSettings, seed: int
) -> Tensor:
    """Return the fraction of Grad-CAM inside each target mask: (scenes, GAIN_CONDITIONS, span + 1).

    It is NaN where a map is empty. The map is always that of the target's class, so the conditions differ
    only in their gains. `seed` selects the permutations of the shuffled condition.
    """
    (images, labels), generator = scenes.data, torch.Generator().manual_seed(seed)
    fractions = torch.empty(len(labels), len(GAIN_CONDITIONS), settings.span + 1)
    for label in labels.unique().tolist():
        has_label = labels == label
        batch = network.validate_images(images[has_label] / 255)
        maps = _compute_condition_maps(network, batch, label, settings, generator)
        map_size = maps.shape[-2], maps.shape[-1]
        masks = F.adaptive_avg_pool2d(scenes.target_masks[has_label].to(maps), map_size)
        fractions[has_label] = ((maps * masks[:, None, None]).sum((-2, -1)) / maps.sum((-2, -1))).float()
    return fractions


def _compute_condition_maps(
    network: Network, images: Tensor, label: int, settings: TrialSettings, generator: torch.Generator
) -> Tensor:
    """Return the Grad-CAM of class `label`: (N, GAIN_CONDITIONS, span + 1, h, w)."""
    layers, rule = network.layers, make_rule(settings)
    unattended = run_unattended_pass(layers, images)
    target = torch.full((len(images),), label, device=images.device)
    rival = unattended[-1].response.scatter(1, target[:, None], -torch.inf).argmax(1)
    permutations = [
        torch.randperm(y.drive[0].numel(), generator=generator).to(images.device) for y in unattended
    ]

    def compute_map(activity: list[Activity]) -> Tensor:
        signed_map = compute_pass_gradcam(layers, activity, label)
        assert signed_map is not None
        return signed_map.relu()

    maps = []
    frames = zip(*(attend(layers, rule, unattended, selected) for selected in (target, rival)), strict=True)
    for target_frame, rival_frame in islice(frames, settings.span + 1):
        shuffled_gains = [
            y.gain.flatten(1)[:, permutation].view(y.gain.shape)
            for y, permutation in zip(target_frame.activity, permutations, strict=True)
        ]
        shuffled = run_attended_pass(layers, FIXED_GAIN_RULE, shuffled_gains, unattended)
        conditions = target_frame.activity, rival_frame.activity, shuffled
        maps.append(torch.stack([compute_map(activity) for activity in conditions], 1))
    return torch.stack(maps, 2)
