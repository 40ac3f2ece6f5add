"""Linear probes as scikit-learn defines them, with C chosen on validation rows.

For classes a probe is an L2 logistic regression. With `n_classes` of 1 the labels are numbers, and it is a ridge
regression whose alpha is 1 / C.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from eegframe.errors import InputError
from eegframe.numerics.blocks import Blocks
from eegframe.numerics.computing import is_out_of_memory
from eegframe.numerics.gram import Standardizer, as_tensor, mix_rows, project_rows
from eegframe.numerics.metrics import softmax
from eegframe.numerics.outputs import validation_score
from eegframe.numerics.probe import logistic
from eegframe.numerics.probe.components import Components, ProbeJob, Space, job_spaces
from eegframe.numerics.probe.factors import eigen

# The solver reads its batch hundreds of times, so on a CPU it should stay in the cache.
_BATCH_BYTES = {"cpu": 2**23, "cuda": 2**30}


@dataclass(frozen=True, eq=False)
class Probe:
    """A fitted probe. It applies to unscaled features, because any standardisation is folded into its weights."""

    weights: np.ndarray
    """(n_outputs, n_features)."""
    intercept: np.ndarray
    """(n_outputs,). As in scikit-learn: one output, the log-odds of the second class, if training saw two classes, else
    one each."""
    classes: np.ndarray
    """The class indices that training saw, out of `n_classes`. The others have probability 0. A ridge has none."""
    n_classes: int
    chosen_c: float
    validation_score: float
    """The AUROC or R² of the validation rows, or its mean over inner folds. NaN without two labels to validate on."""

    def save(self, path: Path) -> None:
        """Write one NumPy record, which loads several times faster than an archive of arrays."""
        arrays = {name: np.asarray(value) for name, value in vars(self).items()}
        layout = [(name, array.dtype, array.shape) for name, array in arrays.items()]
        with path.open("wb") as file:
            np.save(file, np.array(tuple(arrays.values()), layout))

    @classmethod
    def load(cls, path: Path) -> Probe:
        return cls(*np.load(path).item())


def fit_probes(
    features: Blocks, jobs: Sequence[ProbeJob], n_classes: int, device: str = "cpu"
) -> list[Probe | Exception]:
    """Fit each job at each of its C, and keep the fit with the best validation score: the smallest C on a tie.

    A job with inner folds takes the C with their best mean score, and is then fitted at that C on all its rows.
    A job's result depends on its own rows alone. A job that cannot be fitted gives its error in place of a probe.
    Jobs that do not fit a GPU's memory are fitted on the CPU, to the same optimum.
    """
    if torch.device(device).type != "cpu":
        try:
            return _fit_on(device, features, jobs, n_classes)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
        torch.cuda.empty_cache()  # only now, as the error's traceback held the tensors
        logging.getLogger("eegframe").warning("The GPU ran out of memory, so these probes are fitted on the CPU.")
    return _fit_on("cpu", features, jobs, n_classes)


@torch.inference_mode()
def _fit_on(device: str, features: Blocks, jobs: Sequence[ProbeJob], n_classes: int) -> list[Probe | Exception]:
    outcomes: dict[int, Probe | Exception] = {key: error for key, job in enumerate(jobs) if (error := _refusal(job))}
    possible = {key: job for key, job in enumerate(jobs) if key not in outcomes}

    choices: dict[int, _Choice] = {}
    most_bytes = _BATCH_BYTES[torch.device(device).type]
    waiting: list[Space] = []

    def fit_waiting() -> None:
        for key, choice in _fit_in(waiting, jobs, n_classes, most_bytes):
            if isinstance(choice, Exception):
                outcomes[key] = choice
            else:
                choices[key] = choice
        waiting.clear()

    # Small spaces, such as single participants', are solved together. A large one is freed before the next is made.
    for space in job_spaces(features, possible, device):
        waiting.append(space)
        del space
        if sum(each.n_bytes for each in waiting) >= most_bytes:
            fit_waiting()
    fit_waiting()

    mixtures = {key: choice.mixture for key, choice in choices.items() if choice.in_sample_space}
    sums = mix_rows(features, [jobs[key].train for key in mixtures], list(mixtures.values()), device)
    mixed = dict(zip(mixtures, sums, strict=True))
    for key, choice in choices.items():
        outcomes[key] = choice.probe(mixed.get(key, choice.mixture), n_classes)
    return [outcomes[key] for key in range(len(jobs))]


def apply_probes(features: Blocks, probes: Sequence[Probe], rows: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Return each probe's float64 outputs (n_rows, n_classes) of its ascending rows, reading each block once."""
    decisions = project_rows(features, rows, [probe.weights for probe in probes])
    return [
        _outputs(values + probe.intercept, probe.classes, probe.n_classes)
        for probe, values in zip(probes, decisions, strict=True)
    ]


def _refusal(job: ProbeJob) -> InputError | None:
    if len(np.unique(job.train_labels)) < 2:
        return InputError(
            f"A probe needs two classes, but its {len(job.train)} training segments hold fewer. "
            "Train on more participants or segments."
        )
    if job.inner or len(set(job.c_values)) == 1:
        return None
    if not len(job.validation):
        return InputError("A probe needs validation segments, but has none. Give them a larger part of the split.")
    if len(np.unique(job.validation_labels)) < 2:
        return InputError(
            f"The probe's {len(job.validation)} validation segments all have one class, so AUROC cannot choose C. "
            "Give validation a larger part of the split, or give `probe: {c: ...}` one value."
        )
    return None


class _Fit(NamedTuple):
    """A job, or one of its inner folds, in principal components."""

    key: int
    job: ProbeJob
    components: Components


def _fit_in(
    spaces: list[Space], jobs: Sequence[ProbeJob], n_classes: int, most_bytes: int
) -> Iterator[tuple[int, _Choice | Exception]]:
    """Yield the best fit of each job in these spaces: first all inner folds at every C, then the jobs themselves."""
    projections = {key: space.project for space in spaces for key in space.keys}
    errors: dict[int, Exception] = {}

    def projected(wanted: Iterable[tuple[int, ProbeJob]]) -> Iterator[_Fit]:
        for key, job in wanted:
            if components := projections[key](job):
                yield _Fit(key, job, components)
            else:
                errors[key] = ValueError("The embeddings of the training or validation segments are not all finite.")

    def solved(wanted: Iterable[tuple[int, ProbeJob]]) -> Iterator[tuple[_Fit, Tensor]]:
        if n_classes == 1:
            yield from ((fit, _ridge(fit)) for fit in projected(wanted))
            return
        for batch in _batches(projected(wanted), most_bytes):
            solutions = _solve([fit.job for fit in batch], [fit.components for fit in batch])
            for fit, coefficients in zip(batch, solutions, strict=True):
                if coefficients is None:
                    advice = "Use smaller values of `c`, or `standardize`."
                    errors[fit.key] = RuntimeError(f"The probe did not converge. {advice}")
                else:
                    yield fit, coefficients

    inner_scores = defaultdict(list)
    for fit, coefficients in solved((key, inner) for key in projections for inner in jobs[key].inner_jobs()):
        inner_scores[fit.key].append(_validation_scores(fit, coefficients, n_classes))
    mean_scores = {key: np.mean(scores, axis=0) for key, scores in inner_scores.items()}
    final = {key: jobs[key] for key in projections if key not in errors}
    for key in final.keys() & mean_scores:
        final[key] = replace(jobs[key], c_values=[sorted(jobs[key].c_values)[_best(mean_scores[key])]])
    for fit, coefficients in solved(final.items()):
        if fit.key in mean_scores:
            scores = mean_scores[fit.key].max(keepdims=True)
        else:
            scores = _validation_scores(fit, coefficients, n_classes)
        yield fit.key, _choose(fit, coefficients, scores, n_classes)
    yield from errors.items()


def _batches(stream: Iterable[_Fit], most_bytes: int) -> Iterator[list[_Fit]]:
    """Batch fits that have equally many classes and values of C, and sizes within a factor of two."""
    waiting: dict[tuple[int, ...], list[_Fit]] = defaultdict(list)
    waiting_bytes = 0
    for fit in stream:
        job = fit.job
        waiting[len(np.unique(job.train_labels)), len(job.c_values), len(job.train).bit_length()].append(fit)
        waiting_bytes += fit.components.train.nbytes + fit.components.validation.nbytes
        if waiting_bytes >= most_bytes:
            yield from waiting.values()
            waiting, waiting_bytes = defaultdict(list), 0
    yield from waiting.values()


def _ridge(fit: _Fit) -> Tensor:
    """Return the coefficients (n_c, 1, 1 + n_components) by ascending C. One eigendecomposition serves every C."""
    design = fit.components.train
    targets, alphas = design.new_tensor(fit.job.train_labels), 1 / design.new_tensor(sorted(fit.job.c_values))
    variances, axes = eigen(design.T @ design)
    slopes = ((targets - targets.mean()) @ design @ axes / (variances.clamp(min=0) + alphas[:, None])) @ axes.T
    return torch.cat([targets.mean().expand(len(alphas), 1), slopes], dim=1)[:, None]


def _solve(jobs: list[ProbeJob], components: list[Components]) -> list[Tensor | None]:
    """Return each job's coefficients (n_c, n_outputs, 1 + n_components) by ascending C, or None if they diverged."""
    n_rows, n_components = np.max([part.train.shape for part in components], axis=0).tolist()
    design = components[0].train.new_zeros(len(jobs), n_rows, 1 + n_components)
    labels, row_weights = np.zeros(design.shape[:2], np.int64), np.zeros(design.shape[:2])
    for index, (job, part) in enumerate(zip(jobs, components, strict=True)):
        height, width = part.train.shape
        _, ranks, counts = np.unique(job.train_labels, return_inverse=True, return_counts=True)
        design[index, :height, 0], design[index, :height, 1 : 1 + width] = 1, part.train
        labels[index, :height] = ranks
        row_weights[index, :height] = height / (len(counts) * counts[ranks]) if job.balanced else 1
    c = np.array([sorted(job.c_values) for job in jobs], np.float64)
    device = str(design.device)
    coefficients, converged = logistic.solve(
        design, as_tensor(labels, device), as_tensor(row_weights, device), as_tensor(c, device), len(counts)
    )
    if len(counts) == 2:
        coefficients = coefficients.diff(dim=2)
    return [
        fitted[..., : 1 + part.train.shape[1]] if good else None
        for fitted, part, good in zip(coefficients, components, converged.tolist(), strict=True)
    ]


@dataclass(frozen=True, eq=False)
class _Choice:
    """A job's best fit. `mixture` gives its weights as a mixture of the training rows, or of the features."""

    mixture: Tensor
    intercept: Tensor
    in_sample_space: bool
    standardizer: Standardizer | None
    classes: np.ndarray
    c: float
    score: float

    def probe(self, weights: Tensor, n_classes: int) -> Probe:
        intercept = self.intercept
        if self.standardizer:
            # A mixture of rows was summed before standardising, so it is divided by the scale twice.
            weights = weights / self.standardizer.scale ** (2 if self.in_sample_space else 1)
            intercept = intercept - weights @ self.standardizer.mean
        return Probe(weights.cpu().numpy(), intercept.cpu().numpy(), self.classes, n_classes, self.c, self.score)


def _validation_scores(fit: _Fit, coefficients: Tensor, n_classes: int) -> np.ndarray:
    """Return the validation score at each C, in ascending order."""
    _, job, components = fit
    decisions = components.validation @ components.to_mixture(coefficients[..., 1:]).mT + coefficients[:, None, :, 0]
    by_c = _outputs(decisions.cpu().numpy(), np.unique(job.train_labels), n_classes)
    return np.array([validation_score(job.validation_labels, outputs) for outputs in by_c])


def _best(scores: np.ndarray) -> int:
    return int((scores >= scores.max() - 1e-12).argmax())


def _choose(fit: _Fit, coefficients: Tensor, scores: np.ndarray, n_classes: int) -> _Choice:
    (_, job, components), best = fit, _best(scores)
    mixture = components.to_mixture(coefficients[best, :, 1:])
    return _Choice(
        mixture,
        coefficients[best, :, 0] - mixture @ components.means,
        components.in_sample_space,
        components.standardizer,
        np.unique(job.train_labels) if n_classes > 1 else np.empty(0, int),
        float(sorted(job.c_values)[best]),
        float(scores[best]),
    )


def _outputs(decisions: np.ndarray, classes: np.ndarray, n_classes: int) -> np.ndarray:
    if n_classes == 1:
        return decisions
    logits = np.concatenate([np.zeros_like(decisions), decisions], -1) if len(classes) == 2 else decisions
    probabilities = np.zeros((*decisions.shape[:-1], n_classes))
    probabilities[..., classes] = softmax(logits)
    return probabilities
