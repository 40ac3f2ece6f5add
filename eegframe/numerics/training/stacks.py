"""The training step for a stack: one or more runs trained as one model. The first axis of tensors, S, is the run."""

import time
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from eegframe.numerics.training.augmentations import augment
from eegframe.numerics.training.feeding import Feed, uploader
from eegframe.numerics.training.runs import Run, trainable, weighted_loss

BETAS = (0.9, 0.999)
EPSILON = 1e-8
WARM_UP_STEPS = 3


def stack_in_place(members: Sequence[dict[str, Tensor]]) -> dict[str, Tensor]:
    """Stack tensors by name and turn the originals into views of the result, so that updates reach both."""
    stacked = {}
    for name, first in members[0].items():
        whole = torch.stack([member[name].detach() for member in members])
        for member, view in zip(members, whole, strict=True):
            member[name].data = view
        stacked[name] = whole.requires_grad_(first.requires_grad)
    return stacked


def as_one_model(networks: Sequence[nn.Module]) -> tuple[Callable[[Tensor], Tensor], list[Tensor]]:
    """Return a function from segments (S, B, C, T) to logits (S, B, K), and the parameters behind it."""
    first = networks[0]
    if len(networks) == 1:  # `vmap` cannot run every network, and slows the others down
        return lambda segments: first(segments[0])[None], list(trainable(first).values())
    tensors = stack_in_place([dict([*each.named_parameters(), *each.named_buffers()]) for each in networks])
    batched = torch.vmap(lambda own, segments: torch.func.functional_call(first, own, (segments,)))
    return lambda segments: batched(tensors, segments), [tensors[name] for name in trainable(first)]


class GraphedStep:
    """Replays a step as a CUDA graph, after a few ordinary calls on a side stream, as capture requires."""

    def __init__(self) -> None:
        self.stream = torch.cuda.Stream()
        self.graph = torch.cuda.CUDAGraph()
        self.inputs: list[Tensor] = []
        self.calls = 0

    def __call__(self, step: Callable[..., None], *inputs: Tensor) -> None:
        self.calls += 1
        if self.calls <= WARM_UP_STEPS:
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                step(*inputs)
            torch.cuda.current_stream().wait_stream(self.stream)
            return
        if not self.inputs:
            self.inputs = [tensor.clone() for tensor in inputs]
            # Capture records the step without running it. Other threads may go on using the GPU.
            with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
                step(*self.inputs)
        for fixed, tensor in zip(self.inputs, inputs, strict=True):
            fixed.copy_(tensor)
        self.graph.replay()


class Stack:
    """Runs of one architecture, batch size and augmentation that take their steps together."""

    def __init__(self, runs: Sequence[Run], feed: Feed, sfreq: float) -> None:
        self.runs, self.feed, self.sfreq = list(runs), feed, sfreq
        self.model, self.parameters = as_one_model([run.network for run in runs])
        self.accumulators = stack_in_place([run.accumulators for run in runs])
        self.gradient = torch.empty_like(self.accumulators["mean"])
        self.class_weights = torch.stack([run.class_weights for run in runs])
        recipes = [run.job.recipe for run in runs]
        settings = [
            (each.learning_rate, 1 - each.learning_rate * each.weight_decay, each.clip_norm) for each in recipes
        ]
        self.learning_rate, self.decay, self.clip_norm = self.class_weights.new_tensor(settings).split(1, dim=1)
        self.device = self.class_weights.device
        self.upload = uploader(self.device)
        on_gpu = self.device.type == "cuda"
        self.generator = torch.cuda.default_generators[self.device.index] if on_gpu else torch.default_generator
        self.graphed = GraphedStep() if on_gpu and getattr(runs[0].network, "capturable", False) else None
        for run in runs:
            run.n_stacked = max(run.n_stacked, len(runs))

    def advance(self, n_batches: int, deadline: float) -> None:
        """Train on `n_batches` batches, or on fewer if `time.monotonic` passes the deadline."""
        leader = self.runs[0]
        leader.network.train()
        callers_state = self.generator.get_state()
        # A network that fits its data has gradients below 1e-38, which halve a CPU's speed. The switch is a thread's
        # own, and new threads would inherit it for good.
        torch.set_flush_denormal(torch.get_num_threads() == 1)
        try:
            for _ in range(n_batches):
                # Dropout draws from the device's generator. `vmap` refuses it, so only a single run can have dropout.
                self.generator.manual_seed(leader.dropout_seed)
                if self.graphed:
                    self.graphed(self._step, *self._next_batches())
                else:
                    self._step(*self._next_batches())
                for run in self.runs:
                    run.batch += 1
                if time.monotonic() >= deadline:
                    break
        finally:
            torch.set_flush_denormal(False)
            self.generator.set_state(callers_state)

    def _next_batches(self) -> tuple[Tensor, Tensor]:
        """Augmented segments (S, B, C, T) and their labels (S, B)."""
        chosen = [(run.job, run.next_segments()) for run in self.runs]
        segments = self.feed(np.stack([job.train[places] for job, places in chosen])).to(self.class_weights.dtype)
        labels = self.upload(np.stack([job.train_labels[places] for job, places in chosen]))
        seeds = [run.augmentation_seed for run in self.runs]
        return augment(self.runs[0].job.recipe.augmentation, segments, self.sfreq, seeds), labels

    def _step(self, segments: Tensor, labels: Tensor) -> None:
        with torch.enable_grad():
            losses = weighted_loss(self.model(segments), labels, self.class_weights)
            total = losses.sum()  # given a gradient for each loss instead, autograd would import SymPy
        with torch.autocast(self.device.type, enabled=False), torch.no_grad():
            gradients = torch.autograd.grad(total, self.parameters, materialize_grads=True)
            self.accumulators["loss"] += losses[:, None]
            torch.cat([each.reshape(len(self.runs), -1) for each in gradients], dim=1, out=self.gradient)
            self._update(self.gradient)

    def _update(self, gradient: Tensor) -> None:
        """Clip each run's gradient (S, n_parameters), which is overwritten, and take a step of AdamW.

        `torch.optim` has one learning rate for a whole tensor, where each run needs its own.
        """
        mean, square, steps = (self.accumulators[name] for name in ("mean", "square", "steps"))
        norm = torch.linalg.vector_norm(gradient, dim=1, keepdim=True)
        gradient *= (self.clip_norm / (norm + 1e-6)).clamp(max=1)
        steps += 1
        mean.lerp_(gradient, 1 - BETAS[0])
        square.mul_(BETAS[1]).addcmul_(gradient, gradient, value=1 - BETAS[1])
        spread = torch.div(square, 1 - BETAS[1] ** steps, out=gradient).sqrt_().add_(EPSILON)
        changes = torch.div(mean, spread, out=spread).mul_(self.learning_rate / (BETAS[0] ** steps - 1))
        sizes = [parameter.numel() // len(self.runs) for parameter in self.parameters]
        for parameter, change in zip(self.parameters, changes.split(sizes, dim=1), strict=True):
            decay = self.decay.view([1 if axis else -1 for axis in range(parameter.ndim)])
            torch.addcmul(change.view(parameter.shape), parameter, decay, out=parameter)
