"""A batch's update of a layer's weights. An update that has factors stays factorised until it is added."""

from typing import NamedTuple

from torch import Tensor
from torch.linalg import vector_norm

# An update in another dtype is computed and added in blocks of this many weights, which fit the CPU cache.
BLOCK_SIZE = 2**19


class DenseUpdate(NamedTuple):
    """Δw as a tensor with the shape of the weight."""

    values: Tensor

    def add_to(self, target: Tensor, weight: Tensor) -> Tensor:
        """Add the update of `weight` to `target` in place. `target` is `weight` or has its shape."""
        return target.add_(self.values)

    def compute_finiteness_check(self) -> Tensor:
        """Return a scalar that is finite only if the whole update is."""
        return self.values.sum()


class OuterProductUpdate(NamedTuple):
    """Δw_zy = Σ signal_z·x_y over the trials."""

    signal: Tensor
    x: Tensor

    def add_to(self, target: Tensor, weight: Tensor) -> Tensor:
        if self.x.dtype != target.dtype:
            row_count = max(BLOCK_SIZE // target.shape[1] // 16 * 16, 16) if target.is_cpu else len(target)
            signal_blocks = self.signal.T.contiguous().split(row_count)
            for block, signal in zip(target.split(row_count), signal_blocks, strict=True):
                block.add_(signal @ self.x)
            return target
        if len(self.x) == 1:  # Twice as fast as the same product through BLAS.
            return target.addcmul_(self.signal.T, self.x)
        return target.addmm_(self.signal.T, self.x)

    def compute_finiteness_check(self) -> Tensor:
        bound: Tensor = vector_norm(self.signal) * vector_norm(self.x)
        return bound


class MultiplicativeUpdate(NamedTuple):
    """Δw_zy = factor_z·w_zy"""

    factor: Tensor

    def add_to(self, target: Tensor, weight: Tensor) -> Tensor:
        return target.addcmul_(self.factor.to(weight.dtype).view(-1, *[1] * (weight.ndim - 1)), weight)

    def compute_finiteness_check(self) -> Tensor:
        return self.factor.sum()


class LayerUpdate(NamedTuple):
    """Δw and Δb of one layer."""

    weight: DenseUpdate | OuterProductUpdate | MultiplicativeUpdate
    bias: Tensor
    """Ignored if the layer has no bias."""
