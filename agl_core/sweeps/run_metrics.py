"""Measures the Grad-CAM target overlap of a finished run's network, for the question `target`."""

from agl_core.config.learning import TrialSettings
from agl_core.config.sweeps import GAIN_CONDITIONS
from agl_core.config.types import DEFAULT_CAP
from agl_core.data.builtin import ClutteredImages, make_cluttered_test_images
from agl_core.data.types import LabelledImages
from agl_core.networks.layers import Convolution
from agl_core.networks.network import Network
from agl_core.sweeps.record import TargetOverlap
from agl_core.tracing.target_overlap import compute_target_overlap
from agl_core.training.evaluation import predict_uint8_images

# Independent of the network's defaults, so that stored results stay comparable.
OVERLAP_SETTINGS = TrialSettings(
    rule="approx", span=20, attention_rate=0.5, weight_rate=None, cap=DEFAULT_CAP
)
MAX_GROUP_IMAGES = 100


def measure_target_overlap(network: Network, seed: int) -> dict[str, TargetOverlap]:
    """Return the mean overlap for misclassified ("misread") and correctly classified ("read") test images.

    The groups are separate because attention has little effect on a confident, correct prediction. Each
    uses its first MAX_GROUP_IMAGES images, except those whose map is empty in any frame. `seed` seeds the
    shuffled control. The result is empty for a network without a convolution.
    """
    if not any(isinstance(layer, Convolution) for layer in network.layers):
        return {}
    (images, labels), target_masks = make_cluttered_test_images()
    is_misclassified = predict_uint8_images(network, images).argmax(1) != labels
    overlaps = {}
    for group, is_member in (("misread", is_misclassified), ("read", ~is_misclassified)):
        indices = is_member.nonzero()[:MAX_GROUP_IMAGES, 0]
        subset = ClutteredImages(LabelledImages(images[indices], labels[indices]), target_masks[indices])
        fractions = compute_target_overlap(network, subset, OVERLAP_SETTINGS, seed)
        has_maps = fractions.flatten(1).isfinite().all(1)
        if has_maps.any():
            means = fractions[has_maps].double().mean(0).round(decimals=5).tolist()
            overlaps[group] = TargetOverlap(
                pictures=int(has_maps.sum()),
                area=float(subset.target_masks[has_maps].float().mean()),
                shares=dict(zip(GAIN_CONDITIONS, means, strict=True)),
            )
    return overlaps
