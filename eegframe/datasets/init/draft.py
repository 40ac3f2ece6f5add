"""The spec that `init` writes: its guessed keys, the blanks left for the user, and its commented YAML."""

import json
import re
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import fill
from typing import Any

from eegframe.datasets.init.default_study import Axes, study_text
from eegframe.errors import InputError
from eegframe.spec.datasets import BLANK

_COMMENTS = {
    "pattern": "guessed; each {name} becomes a field of the recording",
    "participants": "its columns become fields; check that `key` holds the ids",
    "origin": "a public dataset, by its files; models that saw it in pre-training are marked",
    "select": "the others do not fit these labels",
    "layout": "GUESSED from the channels' names: check that this is your cap",
    "exclude_channels": "no known place on the scalp; if they are electrodes, `rename` them instead",
    "bad_files": "some files cannot be read; the audit lists them",
    "allow_duplicates": "remove this before adding a probe: copies would leak across its split",
    "reference": "an average of so few channels would leave at most their difference",
    "labels": "GUESSED: check that this is what you want to predict",
    "segments": "seconds",
    "split": "cross-validated: `participant` tests on unseen people; `trial` fits one model per person",
}
_NO_LABELS = "  # no task has enough trials or people; write `{field: NAME}` or `{events: [A, B]}` for yours"


@dataclass
class Draft:
    """The keys of a dataset, as far as `init` has guessed them."""

    keys: dict[str, Any]
    blanks: dict[str, str] = field(default_factory=dict)
    """The question for each key that the user must fill in. Nested keys are written with dots."""
    trial_values: dict[str, Any] = field(default_factory=dict)
    """Values to try in place of the blanks, so that planning gets further and shows what else is needed."""
    axes: Axes = field(default_factory=Axes)
    subgroups: list[str] = field(default_factory=list)
    """The fields that divide the participants into a few groups."""

    def updated(self, keys: dict[str, Any]) -> Draft:
        """Return a copy with more keys. If the new labels are events, `labels.file` is kept."""
        draft = deepcopy(self)
        labels = draft.keys.pop("labels", {})
        draft.keys |= keys
        if "events" in keys.get("labels", {}):
            draft.keys["labels"] = keys["labels"] | labels
        return draft

    def ask(self, key: str, question: str, value: Any = BLANK) -> None:
        self.blanks[key] = " ".join(question.split())
        _put(self.keys, key, value)

    def resolve(self, error: InputError) -> bool:
        """Guess the key that an error names, or leave it blank. Return whether planning can be tried again."""
        key, guess = error.key, error.guess
        if key == "exclude_channels" and isinstance(guess, list):
            self.keys[key] = [*self.keys.get(key, []), *guess]
        elif key == "arrays.channels":  # a table without a header has no time column either
            self.ask(key, str(error))
            self.ask("arrays.sfreq", "The sampling rate in Hz.")
            return False
        elif key == "rename" and isinstance(guess, list):
            self.ask(key, str(error), dict.fromkeys(guess, BLANK))
            return False
        elif key == "layout" and guess and key not in self.keys:
            self.keys[key] = guess
        elif key == "allow_duplicates" and "split" not in self.keys:
            self.keys[key] = True
        elif key == "allow_duplicates":
            self.ask("select.participant", str(error))
            return False
        elif key is None or key in self.blanks:
            raise error
        else:
            self.ask(key, str(error).partition("\n")[0])
            if guess is None:
                return False
            self.trial_values[key] = guess
        return True

    def filled_in(self) -> dict[str, Any]:
        keys = deepcopy(self.keys)
        for key, value in self.trial_values.items():
            _put(keys, key, value)
        return keys

    def text(self, folder: Path, keys: dict[str, Any] | None = None) -> str:
        """Return the commented YAML of a spec to be saved in `folder`. `root` is relative if it lies below that."""
        keys = dict(keys or self.keys)
        root = Path(keys["root"])
        keys["root"] = f"./{root.relative_to(folder).as_posix()}" if root.is_relative_to(folder) else root.as_posix()
        name, lines = as_yaml(root.name or "data"), []
        for key in sorted(keys, key=lambda key: key in ("labels", "segments", "split")):
            questions = [text for blank, text in self.blanks.items() if blank.partition(".")[0] == key]
            lines += [fill(text, 116, initial_indent="    # ", subsequent_indent="    # ") for text in questions]
            comment = f"  # {_COMMENTS[key]}" if key in _COMMENTS and not questions else ""
            comment = _NO_LABELS if key == "labels" and "split" not in keys else comment
            lines.append(f"    {key}: {as_yaml(keys[key])}{comment}")
        request = f"Fill in each {BLANK} and check" if self.blanks else "Check"
        text = f"# Written by `eegframe init`. {request} the guesses, then `eegframe run` this file.\n\n"
        kind = "regression" if "kind" in keys.get("labels", {}) else "classes"
        study = study_text(name, self.axes, kind if "split" in keys else None, as_yaml(self.subgroups or ["sex"]))
        return text + "\n".join(["datasets:", f"  {name}:", *lines, "", study])


def _put(keys: dict[str, Any], key: str, value: Any) -> None:
    *sections, name = key.split(".")
    for section in sections:
        keys = keys.setdefault(section, {})
    keys[name] = value


def as_yaml(value: Any) -> str:
    """Format a value as flow-style YAML, quoting everything but plain words."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_yaml(key)}: {as_yaml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_yaml, value))}]"
    plain = isinstance(value, str) and re.fullmatch(r"[A-Za-z/][\w./-]*", value) and value.lower() != "null"
    return value if plain else json.dumps(value, ensure_ascii=False)
