"""Turn a spec's model section into a `Model`: check its options, and fetch, check and hash its weights."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from eegframe.errors import InputError, listing, suggest
from eegframe.models.card import NETWORK, export_behind, read_card, with_export_defaults
from eegframe.models.external.kinds import check_external, is_external
from eegframe.models.model import Model
from eegframe.models.weights.tensors import check_contents
from eegframe.spec.models import ModelSection


def resolve_model(name: str, section: ModelSection, sha256: Callable[[Path], str]) -> Model:
    """Return the section's model. Raise for every mistake that can be found without building the network."""
    section = with_export_defaults(section)
    model = Model(section.architecture or name, section.size)
    sizes = model.traits.sizes
    if section.size is not None and section.size not in sizes:
        remedy = suggest(section.size, sizes) if sizes else "Remove `size`."
        raise InputError(f"{model.architecture} has no size {section.size!r}. {remedy}")
    if is_external(model.architecture):
        code_sha256 = check_external(model.architecture, section.code)
        model = replace(model, options=dict(section.options), code=section.code, code_sha256=code_sha256)
    elif section.code is not None:
        raise InputError(f"{model.architecture} is built in and takes no `code`. Use `classifier:NAME` for yours.")
    else:
        model = replace(model, size=model.size_name, options=_checked_options(model, section.options))
    return _with_weights(model, section, sha256)


def _checked_options(model: Model, options: dict[str, Any]) -> dict[str, Any]:
    known, checked = model.traits.options, {}
    for option, value in options.items():
        if option not in known:
            remedy = suggest(option, known) if known else "Remove `options`."
            raise InputError(f"{model.architecture} has no option {option!r}. {remedy}")
        choices = {str(choice): choice for choice in known[option]}
        if str(value) not in choices:
            raise InputError(f"The option {option} cannot be {value!r}. Choose from: {listing(choices)}.")
        checked[option] = choices[str(value)]
    return checked


def _with_weights(model: Model, section: ModelSection, sha256: Callable[[Path], str]) -> Model:
    release = model.dimensions.release if model.dimensions else None
    weights = section.weights or ("pretrained" if release else "none")
    if not model.traits.trainable and (weights != "none" or section.seed):
        raise InputError(f"{model.architecture} has no weights. Remove `weights` and `seed`.")
    if weights == "none" and release:
        raise InputError(f"{model.architecture} needs weights: `pretrained`, `random` or the path of a checkpoint.")
    if weights in ("none", "random"):
        # Initial weights are reported as "random" only for a network that can be probed without training.
        probed = model.traits.trainable and model.traits.tokens is not None
        return replace(model, weights="random" if probed else "none", seed=section.seed)
    if section.seed:
        raise InputError("`seed` decides random weights, but these come from a file. Use the grid's `seed` instead.")
    if folder := export_behind(section):
        if not (path := folder / NETWORK).is_file() or sha256(path) != read_card(folder).files[NETWORK]:
            raise InputError(f"{path} is damaged or missing. Copy or export the model again.")
        return replace(model, weights="file", path=path, sha256=sha256(path), exported=True)
    if weights != "pretrained":
        if not (path := Path(weights)).is_file():
            raise InputError(f"There is no file {path}. A relative `weights` starts at the spec's folder.")
        check_contents(model, path)
        return replace(model, weights="file", path=path, sha256=sha256(path))
    if release is None:
        raise InputError(f"{model.architecture} has no pretrained weights. Remove `weights`, or give a checkpoint.")
    from eegframe.models.weights.downloads import fetch  # slow to import

    path = fetch(release, model.traits.licence)
    if (found := sha256(path)) != release.sha256:
        raise InputError(
            f"{path} is not the authors' file: its SHA-256 is {found}, not {release.sha256}. Delete "
            f"{path.resolve()} to fetch it again, or give its path as `weights` to use it as it is."
        )
    return replace(model, weights="pretrained", path=path, sha256=found)
