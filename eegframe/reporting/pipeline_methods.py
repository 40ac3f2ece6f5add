"""What the methods say of a classical pipeline, and the works that it rests on."""

from collections.abc import Iterator

from eegframe.errors import series
from eegframe.measures.probe import UNTUNED_C
from eegframe.reporting.study_results import RowDict, StudyResults
from eegframe.spec.targets import Numbers

_OAS = "Chen et al. (2010), IEEE Transactions on Signal Processing 58(10)"
_SPOC = "Dähne et al. (2014), SPoC, NeuroImage 86"
_TANGENT = "the tangent space at the Riemannian mean of the training segments"
_FILTERS = "the log-variance under up to 6 {}"
_RIDGE = "ridge regression with its penalty chosen on inner folds"


def pipeline_sentence(model: RowDict, results: StudyResults) -> str | None:
    """Describe a row of `models`, or return None if it is no pipeline."""
    name, architecture = f"“{model['model']}”", model["architecture"]
    if architecture.startswith("sklearn:"):
        return f"{name} is a scikit-learn estimator from the study's own code ({architecture})."
    if architecture not in ("tangent_space", "csp"):
        return None
    ways = {series(_steps(architecture, *use)): use[0] for use in sorted(_uses(model["model"], results))}
    kinds = {False: "for classes ", True: "for numbers "} if len(set(ways.values())) > 1 else {}
    steps = "; or ".join(kinds.get(numeric, "") + way for way, numeric in ways.items())
    return f"{name} is a pipeline: each segment's covariance matrix with OAS shrinkage, then {steps}."


def pipeline_works(model: RowDict, results: StudyResults) -> list[str]:
    """Return the works that a model needs beside its own citation."""
    if model["architecture"] not in ("tangent_space", "csp"):
        return []
    has_spoc = model["architecture"] == "csp" and any(numeric for numeric, _ in _uses(model["model"], results))
    return [_OAS, _SPOC] if has_spoc else [_OAS]


def _uses(model: str, results: StudyResults) -> Iterator[tuple[bool, bool]]:
    """Yield, for each grid and dataset of a model, whether it predicts a number and whether classes are weighted."""
    for row in results.rows("progress"):
        if row["model"] == model:
            weights = results.spec["grids"][row["grid"]].get("class_weight")
            yield results.target(row["dataset"]) is Numbers, weights == "balanced"


def _steps(architecture: str, numeric: bool, balanced: bool) -> tuple[str, str]:
    if architecture == "tangent_space":
        logistic = f"{'class-weighted ' * balanced}L2 logistic regression with C = {UNTUNED_C:g}"
        return _TANGENT, _RIDGE if numeric else logistic
    if numeric:
        return _FILTERS.format("SPoC filters"), _RIDGE
    return _FILTERS.format("common spatial patterns"), f"linear discriminant analysis{' with equal priors' * balanced}"
