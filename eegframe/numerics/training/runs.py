"""One training run: its settings, batch order, checks and saved state."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from eegframe.numerics.metrics import softmax
from eegframe.numerics.outputs import validation_score
from eegframe.numerics.training.stopping import Check, Problem, Stopping


@dataclass(frozen=True)
class Recipe(Stopping):
    """The optimiser's and early stopping's settings. `balanced` weights the loss by inverse class frequency."""

    learning_rate: float
    batch_size: int
    weight_decay: float
    clip_norm: float
    augmentation: str
    balanced: bool


@dataclass
class Job:
    """A network to train: ascending rows with int64 classes or float64 numbers, and any saved state to resume from."""

    seed: int
    recipe: Recipe
    train: np.ndarray
    train_labels: np.ndarray
    validation: np.ndarray
    validation_labels: np.ndarray
    resume: dict[str, Any] | None = None

    @property
    def batch_size(self) -> int:
        """The recipe's batch size, or the size of the training set if that is smaller."""
        return min(self.recipe.batch_size, len(self.train))


@dataclass
class Trained:
    """The kept weights with their check, and every check. `warning` is that of `Stopping.warning`."""

    weights: dict[str, Tensor]
    best_batch: int
    validation_loss: float
    history: list[Check]
    n_stacked: int
    validation_score: float = math.nan
    warning: str | None = None


class Diverged(Exception):
    """A loss is no longer finite."""


def class_weights(labels: np.ndarray, n_classes: int) -> np.ndarray:
    """1 / (classes present x frequency) for each class. An absent class, met only in validation, weighs 1."""
    counts = np.bincount(labels, minlength=n_classes)
    return np.divide(len(labels), np.count_nonzero(counts) * counts, out=np.ones(n_classes), where=counts > 0)


def weighted_loss(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """Cross-entropy of logits (..., n, K): the mean over n segments, weighted by their classes' weights (..., K).

    With one output the labels are numbers, and the loss is the mean squared error.
    """
    if logits.shape[-1] == 1:
        return (logits[..., 0].to(weights.dtype) - labels.to(weights.dtype)).square().mean(-1)
    losses = -functional.log_softmax(logits.to(weights.dtype), -1).gather(-1, labels[..., None])[..., 0]
    shares = weights.gather(-1, labels)
    return (losses * shares).sum(-1) / shares.sum(-1)


def _guessing_loss(labels: np.ndarray, weights: np.ndarray) -> float:
    if len(weights) == 1:
        return float(labels.var())
    shares = np.bincount(labels, weights[labels])
    shares = shares[shares > 0] / shares.sum()
    return -shares @ np.log(shares)


def trainable(network: nn.Module) -> dict[str, Tensor]:
    """The parameters that training changes."""
    return {name: parameter for name, parameter in network.named_parameters() if parameter.requires_grad}


def snapshot(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Copy tensors to the CPU, so that further training does not change them."""
    return {name: tensor.to("cpu", copy=True) for name, tensor in tensors.items()}


class Run:
    """A job in progress.

    Every random number depends only on the job's seed and the batch number. So a saved state holds no generator,
    no run disturbs another, and the batch order is the same with and without augmentation.
    """

    def __init__(self, job: Job, network: nn.Module, n_classes: int) -> None:
        self.job, self.network = job, network
        parameters = list(trainable(network).values())
        size = sum(parameter.numel() for parameter in parameters)
        balanced = job.recipe.balanced and n_classes > 1
        weights = class_weights(job.train_labels, n_classes) if balanced else np.ones(n_classes)
        self.class_weights = parameters[0].new_tensor(weights)
        guessing_loss = _guessing_loss(job.train_labels, weights)
        self.problem = Problem(len(job.train) / job.batch_size, len(job.validation), guessing_loss)
        # Adam's moments and step count, and the training loss summed since the last evaluation.
        shapes = {"mean": size, "square": size, "steps": 1, "loss": 1}
        self.accumulators = {name: parameters[0].new_zeros(shape) for name, shape in shapes.items()}
        self.batch, self.n_stacked = 0, 1
        self.history: list[Check] = []
        self.best: dict[str, Tensor] = {}
        self._order_seed, self._augmentation_seed, self._dropout_seed = (
            np.random.SeedSequence(job.seed).generate_state(3).tolist()
        )
        self._passes, self._order = range(0), np.empty(0, int)
        if job.resume:
            self._restore(job.resume)

    def state(self) -> dict[str, Any]:
        """Return what is needed to resume the run, as plain values and tensors."""
        return {
            "network": snapshot(self.network.state_dict()),
            "accumulators": snapshot(self.accumulators),
            "batch": self.batch,
            "n_stacked": self.n_stacked,
            "history": [tuple(check) for check in self.history],
            "best": self.best,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["network"])
        for name, accumulator in self.accumulators.items():
            accumulator.copy_(state["accumulators"][name])
        self.batch, self.n_stacked = state["batch"], state["n_stacked"]
        self.history, self.best = [Check(*check) for check in state["history"]], state["best"]

    def next_segments(self) -> np.ndarray:
        """Return the next batch as indices into `job.train`. Each epoch is shuffled, and a batch may span two."""
        n, size = len(self.job.train), self.job.batch_size
        start = self.batch * size
        passes = range(start // n, (start + size - 1) // n + 1)
        if passes != self._passes:
            orders = [np.random.default_rng([self._order_seed, number]).permutation(n) for number in passes]
            self._passes, self._order = passes, np.concatenate(orders)
        return self._order[start % n :][:size]

    @property
    def augmentation_seed(self) -> int:
        return self._augmentation_seed + self.batch

    @property
    def dropout_seed(self) -> int:
        return self._dropout_seed + self.batch

    @property
    def _evaluated_at(self) -> int:
        return self.history[-1].batch if self.history else 0

    @property
    def batches_to_evaluation(self) -> int:
        """The batches left until the next validation. There is always one after the last batch."""
        return self.job.recipe.check_after(self._evaluated_at) - self.batch

    def check_loss(self) -> None:
        """Raise if a batch since the last evaluation had a loss that is not finite."""
        self._require_finite(self.accumulators["loss"].item(), "training")

    def _require_finite(self, loss: float, part: str) -> None:
        if not math.isfinite(loss):
            raise Diverged(
                f"The {part} loss became {loss} by batch {self.batch}, at learning rate "
                f"{self.job.recipe.learning_rate:g}. Try a lower learning_rate."
            )

    def evaluate(self, logits: np.ndarray) -> None:
        """Record the loss and score of the validation logits (n, K), and keep the weights if they are the best yet."""
        labels = torch.tensor(self.job.validation_labels)
        loss = weighted_loss(torch.from_numpy(logits), labels, self.class_weights.cpu().double()).item()
        self._require_finite(loss, "validation")
        score = validation_score(self.job.validation_labels, softmax(logits) if logits.shape[1] > 1 else logits)
        train_loss = self.accumulators["loss"].item() / (self.batch - self._evaluated_at)
        self.history.append(Check(self.batch, train_loss, loss, score))
        self.accumulators["loss"].zero_()
        if self.job.recipe.best(self.history) == len(self.history) - 1:
            self.best = snapshot(self.network.state_dict())

    def result(self) -> Trained | None:
        """After an evaluation, return the result if training is over, else None."""
        recipe, history = self.job.recipe, self.history
        if not recipe.is_done(history, self.problem):
            return None
        batch, _, loss, score = history[recipe.best(history)]
        return Trained(self.best, batch, loss, history, self.n_stacked, score, recipe.warning(history, self.problem))
