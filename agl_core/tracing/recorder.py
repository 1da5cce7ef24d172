"""Copies the frames of one trial into preallocated CPU tensors."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from agl_core.errors import AglError
from agl_core.learning.attention import Frame

MAX_TRACE_BYTES = 8 * 2**30


class LayerHistory(NamedTuple):
    """One layer's values, on the CPU. Each tensor is (frames, *layer shape)."""

    drive: Tensor
    state: Tensor
    gain: Tensor
    response: Tensor
    feedback: Tensor


def record_frames(frames: Iterator[Frame], frame_count: int) -> list[LayerHistory]:
    """Copy the first `frame_count` frames of one trial. Raise `AglError` if they exceed MAX_TRACE_BYTES."""
    with torch.inference_mode():
        first_values = _list_frame_values(next(frames))
    byte_count = frame_count * sum(value.nbytes for value in first_values)
    if byte_count > MAX_TRACE_BYTES:
        raise AglError(
            f"This trace would take {byte_count / 2**30:.1f} GB, "
            f"past the limit of {MAX_TRACE_BYTES // 2**30} GB: lower the span."
        )
    # NumPy requests huge pages for large arrays, which makes the first write to them cheaper.
    buffers = [
        torch.from_numpy(np.empty((frame_count, *value.shape[1:]), f"f{value.itemsize}"))
        for value in first_values
    ]
    rows_by_frame = zip(*(buffer.split(1) for buffer in buffers), strict=True)
    values_by_frame = chain([first_values], map(_list_frame_values, frames))
    with torch.inference_mode():
        for rows, values in zip(rows_by_frame, values_by_frame, strict=False):
            for row, value in zip(rows, values, strict=True):
                row.copy_(value)
    field_count = len(LayerHistory._fields)
    return [LayerHistory(*buffers[i : i + field_count]) for i in range(0, len(buffers), field_count)]


def _list_frame_values(frame: Frame) -> list[Tensor]:
    return [
        value
        for y, feedback in zip(frame.activity, frame.feedback, strict=True)
        for value in LayerHistory(y.drive, y.state, y.gain, y.response, feedback)
    ]
