"""Replays a training step as CUDA graphs: two launches instead of a few hundred."""

import gc
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor

from agl_core.learning.batch import BatchProcessor, BatchResult, Trials
from agl_core.networks.layers import Layer

ApplyFunction = Callable[[], None]
"""Applies a batch's updates to the weights."""

# A run needs two: for its full batches, and for the short one that ends an epoch.
MAX_CAPTURES = 4


class _Capture(NamedTuple):
    """The two graphs of a step, and the static tensors that they read and write."""

    images: Tensor
    labels: Tensor
    result: BatchResult
    trials_graph: torch.cuda.CUDAGraph
    update_graph: torch.cuda.CUDAGraph


class CudaGraphRunner:
    """Captures and replays a processor's `run_trials` and `apply_result`.

    A replay runs no Python code, so those methods may change only tensors, and only in place.
    """

    def __init__(self, processor: BatchProcessor) -> None:
        self._processor = processor
        # By batch size and settings, which a graph treats as constants. None marks a finished warm-up step.
        self._captures: dict[Hashable, _Capture | None] = {}
        self._captured_layers: list[Layer] = []

    def run_trials(self, images: Tensor, labels: Tensor) -> tuple[BatchResult, ApplyFunction]:
        """Return the batch's result and the function that applies it. The next call overwrites its updates.

        The first step for each batch size and settings is an eager warm-up, since it allocates what later
        steps reuse: the optimiser's state and the libraries' execution plans.
        """
        layers = self._processor.network.layers
        # A graph holds the addresses of the weights that it was captured with.
        if [*map(id, layers)] != [*map(id, self._captured_layers)]:
            self._captures, self._captured_layers = {}, list(layers)
        key = len(images), self._processor.settings
        if key not in self._captures:
            result = self._processor.run_trials(images, labels)
            return result, lambda: self._finish_warmup(key, result)
        capture = self._captures[key] = self._captures[key] or self._capture_step(images, labels)
        capture.images.copy_(images)
        capture.labels.copy_(labels)
        capture.trials_graph.replay()
        trials = Trials(*(tensor.clone() for tensor in capture.result.trials))
        return BatchResult(trials, capture.result.updates), capture.update_graph.replay

    def _finish_warmup(self, key: Hashable, result: BatchResult) -> None:
        self._processor.apply_result(result)
        self._captures = dict([*self._captures.items(), (key, None)][-MAX_CAPTURES:])

    def _capture_step(self, images: Tensor, labels: Tensor) -> _Capture:
        images, labels = images.clone(), labels.clone()
        trials_graph, update_graph = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        gc.collect()  # Freeing an earlier learner's graphs during the capture would invalidate it.
        with self._capture_graph(trials_graph):
            result = self._processor.run_trials(images, labels)
        with self._capture_graph(update_graph):
            self._processor.apply_result(result)
        return _Capture(images, labels, result, trials_graph, update_graph)

    @contextmanager
    def _capture_graph(self, graph: torch.cuda.CUDAGraph) -> Iterator[None]:
        generator = self._processor.generator
        # A capture allocates state for torch's default generator. The user's own graphs must be able to
        # modify that state, so it cannot consist of inference tensors.
        with torch.inference_mode(False), torch.cuda.device(generator.device):
            if torch.__version__ < "2.14":  # Later versions register the generators automatically.
                graph.register_generator_state(generator)
            capture = torch.cuda.graph(graph, stream=torch.cuda.Stream(), capture_error_mode="thread_local")
            with capture, torch.inference_mode():
                yield
