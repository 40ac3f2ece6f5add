"""Project each probe's rows onto the principal components of its training rows.

L2 logistic regression with a free intercept is invariant to rotation and shift, and its weights lie in the span of the
training rows. So the fit is the same as on the features, with at most min(n_train, n_features) unknowns.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from eegframe.numerics.blocks import Blocks
from eegframe.numerics.gram import Standardizer, as_tensor, gram_matrix, panel_rows
from eegframe.numerics.probe.factors import eigen, factorise

_EPSILON = torch.finfo(torch.float64).eps
# A job joins a Gram matrix if that adds at most this many times the entries of one of its own: it saves a read.
_SHARING_SLACK = 1.5


@dataclass(frozen=True, eq=False)
class ProbeJob:
    """One probe to fit, on ascending rows of the features with their class indices or numbers."""

    train: np.ndarray
    train_labels: np.ndarray
    validation: np.ndarray
    validation_labels: np.ndarray
    c_values: Sequence[float]
    """The inverse penalties to choose from."""
    balanced: bool = True
    """Weigh each row by n_rows / (n_classes * its class's rows)."""
    standardize: bool = False
    """Scale each feature by its standard deviation over the training rows."""
    inner: Sequence[np.ndarray] = ()
    """In place of `validation`: the training rows that each inner fold validates on."""

    def inner_jobs(self) -> Iterator[ProbeJob]:
        for rows in self.inner:
            trains = np.ones(len(self.train), bool)
            trains[self.train.searchsorted(rows)] = False
            train, validation = (self.train[trains], self.train_labels[trains]), (rows, self.train_labels[~trains])
            yield ProbeJob(*train, *validation, self.c_values, self.balanced, self.standardize)


@dataclass(frozen=True, eq=False)
class Components:
    """A job's rows in principal components, and the map from weights on those to weights on the features."""

    train: Tensor
    """(n_train, n_components). The largest component first."""
    to_mixture: Callable[[Tensor], Tensor]
    """Turns slopes on the components (..., n_components) into a mixture (..., n_sources) of the sources: the training
    rows if `in_sample_space`, else the features."""
    validation: Tensor
    """(n_validation, n_sources). The validation rows' products with the sources, less `means`."""
    means: Tensor
    """(n_sources,). The mean of the training rows' products with the sources."""
    in_sample_space: bool
    standardizer: Standardizer | None
    """The scaling that was applied to the features first, if any."""


@dataclass(frozen=True, eq=False)
class Space:
    """What some overlapping jobs share: their reads, and a Gram matrix or the axes of a covariance."""

    keys: list[int]
    n_bytes: int
    project: Callable[[ProbeJob], Components | None]
    """Takes one of those jobs, or one on some of its training rows. Gives None if the features are not all finite."""


def job_spaces(features: Blocks, jobs: dict[int, ProbeJob], device: str) -> Iterator[Space]:
    """Yield spaces that hold every job once. Each is computed only when it is asked for."""
    n_features = features.row_shape[0]
    tall = {key: job for key, job in jobs.items() if len(job.train) > n_features}
    wide = {key: job for key, job in jobs.items() if key not in tall}
    for group in _groups(features, tall):
        yield from _feature_spaces(features, group, device)
    for group in _groups(features, wide):
        if group.scaled:
            yield _scaled_sample_space(features, group, device)
        if group.plain:
            yield _plain_sample_space(features, group, device)


@dataclass
class _Group:
    """Jobs that overlap, with masks of their training rows, and of their training and validation rows."""

    trained: np.ndarray
    used: np.ndarray
    plain: dict[int, ProbeJob] = field(default_factory=dict)
    scaled: dict[int, ProbeJob] = field(default_factory=dict)  # each by its own rows, so they share no products

    def growth(self, train: np.ndarray, used: np.ndarray) -> int:
        """How many entries the Gram matrix would gain with these rows."""
        n_trained, n_used = np.count_nonzero(self.trained), np.count_nonzero(self.used)
        more_trained, more_used = np.count_nonzero(~self.trained[train]), np.count_nonzero(~self.used[used])
        return int((n_trained + more_trained) * (n_used + more_used) - n_trained * n_used)


def _groups(features: Blocks, jobs: dict[int, ProbeJob]) -> list[_Group]:
    n_rows = int(features.starts[-1])
    groups: list[_Group] = []
    latest_group = np.full(n_rows, -1)
    for key, job in sorted(jobs.items(), key=lambda item: -len(item[1].train)):
        used = np.concatenate([job.train, job.validation])
        growths = {index: groups[index].growth(job.train, used) for index in set(latest_group[used].tolist()) - {-1}}
        index = min(growths, key=growths.__getitem__, default=-1)
        if index < 0 or growths[index] > _SHARING_SLACK * len(job.train) * len(used):
            index = len(groups)
            groups.append(_Group(np.zeros(n_rows, bool), np.zeros(n_rows, bool)))
        group = groups[index]
        (group.scaled if job.standardize else group.plain)[key] = job
        group.trained[job.train], group.used[used], latest_group[used] = True, True, index
    return groups


def _in_memory(features: Blocks, rows: np.ndarray) -> Blocks:
    """Read `rows` once, and serve them from memory under the same numbers."""
    values = features.take(rows)
    return Blocks([int(features.starts[-1])], features.row_shape, lambda _, wanted: values[rows.searchsorted(wanted)])


def _scaled_sample_space(features: Blocks, group: _Group, device: str) -> Space:
    n_rows = int(np.count_nonzero(group.used))
    if n_rows <= panel_rows(features):
        features = _in_memory(features, np.flatnonzero(group.used))

    def project(job: ProbeJob) -> Components | None:
        standardizer = Standardizer.of(features, job.train, device)
        gram = gram_matrix(features, job.train, job.validation, device, standardizer)
        return _in_sample_space(gram[: len(job.train)], gram[len(job.train) :].clone(), standardizer)

    return Space(list(group.scaled), 4 * n_rows * features.row_shape[0], project)


def _plain_sample_space(features: Blocks, group: _Group, device: str) -> Space:
    trained, others = np.flatnonzero(group.trained), np.flatnonzero(group.used & ~group.trained)
    gram = gram_matrix(features, trained, others, device)
    place = np.empty(len(group.used), np.int64)
    place[np.concatenate([trained, others])] = np.arange(len(gram))

    def project(job: ProbeJob) -> Components | None:
        train, validation = as_tensor(place[job.train], device), as_tensor(place[job.validation], device)
        return _in_sample_space(gram[train[:, None], train], gram[validation[:, None], train], None)

    return Space(list(group.plain), gram.nbytes + place.nbytes, project)


def _in_sample_space(train: Tensor, validation: Tensor, standardizer: Standardizer | None) -> Components | None:
    """Find components from the training and validation rows' products with the training rows, overwriting them."""
    if not (train.sum() + validation.sum()).isfinite():
        return None
    rounding = _EPSILON * float(train.trace())
    means = train.mean(0)
    coordinates, of_centred_rows = factorise(train.sub_(means).sub_(means[:, None]).add_(means.mean()), rounding)

    def to_mixture(slopes: Tensor) -> Tensor:
        # Coefficients that sum to zero give the same combination of the rows as of the centred rows.
        mixture = of_centred_rows(slopes)
        return mixture - mixture.mean(-1, keepdim=True)

    return Components(coordinates, to_mixture, validation.sub_(means), means, True, standardizer)


def _feature_spaces(features: Blocks, group: _Group, device: str) -> Iterator[Space]:
    rows = np.flatnonzero(group.used)
    held, n_bytes = _in_memory(features, rows), 4 * len(rows) * features.row_shape[0]

    def project_scaled(job: ProbeJob) -> Components | None:
        return _in_feature_space(held, job.train, device, Standardizer.of(held, job.train, device))(job)

    if group.scaled:
        yield Space(list(group.scaled), n_bytes, project_scaled)
    if group.plain:
        trained = np.unique(np.concatenate([job.train for job in group.plain.values()]))
        yield Space(list(group.plain), 3 * n_bytes, _in_feature_space(held, trained, device, None))


def _in_feature_space(
    features: Blocks, trained: np.ndarray, device: str, standardizer: Standardizer | None
) -> Callable[[ProbeJob], Components | None]:
    """Find components from the covariance of the `trained` rows. None is dropped, so no job's fit is affected."""

    def read(rows: np.ndarray) -> Tensor:
        values = as_tensor(features.take(rows), device).double()
        return values.sub_(standardizer.mean).div_(standardizer.scale) if standardizer else values

    rotated = read(trained)
    centred = rotated.nan_to_num(0, 0, 0)
    centred -= centred.mean(0)
    _, axes = eigen(centred.T @ centred)
    rotated = torch.matmul(rotated, axes, out=centred)

    def project(job: ProbeJob) -> Components | None:
        train, validation = rotated[as_tensor(trained.searchsorted(job.train), device)], read(job.validation)
        centre = train.mean(0)
        if not (centre.sum() + validation.sum()).isfinite():
            return None
        mean = axes @ centre
        train, validation = train.sub_(centre), validation.sub_(mean)
        return Components(train, lambda slopes: slopes @ axes.T, validation, mean, False, standardizer)

    return project
