"""Evaluates a traced trial's weight change on a copy of the network."""

from dataclasses import dataclass

from torch import Tensor

from agl_core.errors import AglError, translate_memory_errors
from agl_core.learning.attention import run_unattended_pass
from agl_core.learning.plasticity import apply_updates
from agl_core.networks.network import Network, validate_network
from agl_core.networks.updates import DenseUpdate, LayerUpdate
from agl_core.tracing.api import Trace, apply_reward
from agl_core.tracing.gradcam import compute_pass_gradcam


@dataclass(frozen=True, eq=False)
class Outcome:
    """The result of `what_if`. Its tensors are on the CPU.

    Attributes:
        reward: r, 1 or 0.
        error: The reward prediction error ρ.
        relative_change: ‖ΔW‖ / ‖W‖ for each layer. It is infinite if weights that were all 0 change.
        probabilities: The updated network's, on the same image and without attention, (classes,).
        signed_gradcam: The updated network's map for the attended class, (h, w). None without a convolution.
    """

    reward: float
    error: float
    relative_change: list[float]
    probabilities: Tensor
    signed_gradcam: Tensor | None


@translate_memory_errors()
def what_if(network: Network, record: Trace, reward: bool) -> Outcome:
    """Apply a trial's weight change to a copy of `network`, and evaluate the copy on the same image.

    Args:
        network: The traced network, or a copy with the same weights. It is not changed.
        record: The trace.
        reward: Whether the trial is rewarded, regardless of its label.

    Returns:
        The error, the size of the change, and the copy's probabilities and Grad-CAM.

    Raises:
        AglError: If `record` was not traced with `network`'s current weights, `reward` is not 0 or 1, or
            the change overflows.
    """
    if reward not in (0, 1):
        raise AglError(f"reward must be 1 or 0, not {reward!r}.")
    network_copy, device = validate_network(network).copy(), network.device
    if not was_traced_on(network, record):
        raise AglError("what_if needs a Trace of this network, made since its weights last changed.")
    images = network.validate_images(record.image, batch=False)
    completed = apply_reward(network, record, reward)
    assert completed.weight_change and completed.bias_change and completed.error is not None
    updates = [
        LayerUpdate(DenseUpdate(w.to(device)), b.to(device))
        for w, b in zip(completed.weight_change, completed.bias_change, strict=True)
    ]
    apply_updates(network_copy.layers, updates)

    activity = run_unattended_pass(network_copy.layers, images)
    probabilities = activity[-1].response.softmax(1)[0]
    if not probabilities.isfinite().all():
        raise AglError("The weight change overflowed: lower the weight rate.")
    maps = compute_pass_gradcam(network_copy.layers, activity, record.selected)
    return Outcome(
        float(reward),
        completed.error,
        [
            float(change.norm() / layer.weight.norm().cpu()) if change.any() else 0.0
            for change, layer in zip(completed.weight_change, network.layers, strict=True)
        ],
        probabilities.cpu(),
        None if maps is None else maps[0],
    )


def was_traced_on(network: Network, record: object) -> bool:
    """Return whether `record` is a `Trace` that was made with `network`'s current weights."""
    return (
        isinstance(record, Trace)
        and (record.image.shape, record.image.dtype) == (network.input_shape, network.dtype)
        and [drive.shape[1] for drive in record.drive] == [len(layer.weight) for layer in network.layers]
        and record.weights_checksum == network.compute_checksum()
        # Networks with equal weights can differ in input standardisation or pooling.
        and network.predict(record.image[None])[0].allclose(record.probabilities[0], rtol=0.01)
    )
