"""Run a user's code, and call the class or function that makes an external model."""

import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

from eegframe.errors import InputError, listing
from eegframe.models.external.kinds import kind_and_name, no_such_name
from eegframe.models.external.user_code import UserCode, changed_since_plan
from eegframe.models.model import Model


def from_code(model: Model) -> Callable[..., Any]:
    """Return the class or function that the model's architecture names in its `code`."""
    assert model.code is not None
    if UserCode(model.code).sha256 != model.code_sha256:
        raise changed_since_plan(model.code)
    defined = {key: value for key, value in vars(user_code(model).load()).items() if callable(value)}
    if (name := kind_and_name(model.architecture)[1]) not in defined:
        raise no_such_name(model.code, name, defined)
    return defined[name]


def call_with_facts(constructor: Callable[..., Any], model: Model, facts: dict[str, Any]) -> Any:
    """Call the constructor with the `options`, and with whichever facts about the data it has a parameter for."""
    if decided := sorted(facts.keys() & model.options.keys()):
        raise InputError(f"The data decides {listing(decided)} of {model.architecture}. Remove that from `options`.")
    signature = inspect.signature(constructor)
    arguments = {key: value for key, value in facts.items() if key in signature.parameters} | model.options
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise InputError(
            f"{model.architecture} cannot be built: {error}. It is offered {listing(facts)} and the `options`, "
            f"and takes {listing(signature.parameters, limit=30)}."
        ) from None
    with importable(model):
        return constructor(**arguments)


def importable(model: Model) -> AbstractContextManager[None]:
    return user_code(model).importable() if model.code else nullcontext()


def user_code(model: Model) -> UserCode:
    return _user_code(model.code, model.code_sha256)


@cache
def _user_code(path: Path, sha256: str | None) -> UserCode:
    """Keep one instance for each version of the code, so that it runs once in a process."""
    return UserCode(path)
