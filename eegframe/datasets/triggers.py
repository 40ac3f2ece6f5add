"""Events from trigger channels. Rest levels, noise and repeats of an annotation are none."""

import re
from collections import defaultdict

import numpy as np

from eegframe.datasets.contents import Contents, Event

_TRIGGER = re.compile(r"sti ?\d+|stim|status|trig(ger)?s?|markers?", re.IGNORECASE)
_COMPOSITE = ("STI101", "STI 014")  # these sum up the other trigger channels
_LONGEST_PULSE = 1.0  # seconds
_SAME_MOMENT = 2  # samples
_HIGH_LINES = ~0xFF  # an 8-bit cable leaves these unused


def add_trigger_events(contents: Contents) -> None:
    """Add the events of a recording's trigger channels, named by their codes."""
    annotated = {event.name for event in contents.events}
    rows = {
        label: row
        for row, label in enumerate(contents.labels)
        if (contents.other_types.get(label) == "stim" or _TRIGGER.fullmatch(label)) and label not in annotated
    }
    rows = next(({label: rows[label]} for label in _COMPOSITE if label in rows), rows)
    found = {}
    for label, row in rows.items():
        levels = np.nan_to_num(contents.microvolts[row]) / contents.units[row]
        if (pulses := decode(levels, contents.sfreq)) is not None:
            found[label] = pulses
        elif not contents.events:
            contents.remarks.append(f"{label} holds noise or an analogue signal and no codes, so it gives no events.")
    triggers = []
    for label, pulses in found.items():
        # Where each line has a channel of its own, all would be called 1.
        is_one_line = len({code for _, code in pulses}) == 1 and sum(map(bool, found.values())) > 1
        triggers += [(sample, label if is_one_line else str(code)) for sample, code in pulses]
    _add(contents, triggers)


def decode(levels: np.ndarray, sfreq: float) -> list[tuple[int, int]] | None:
    """The sample and code of each event on one trigger channel, or None if the channel is analogue."""
    changes = np.flatnonzero(np.diff(levels)) + 1
    if len(changes) > max(len(levels) / 4, 8):
        return None
    starts = np.append(0, changes)
    lengths, codes = np.diff(starts, append=len(levels)), np.rint(levels[starts]).astype(np.int64)
    if (np.diff(codes) == 0).any():  # it moves by less than a code
        return None
    codes = _from_rest(codes, lengths, sfreq)
    before, after = np.append(0, codes[:-1]), np.append(codes[1:], 0)
    fell, rises = (before != 0) & (codes & before == codes), (after != 0) & (codes & after == codes)
    # The lines of one code need not switch within one sample.
    settling = (lengths == 1) & (fell | rises) & (np.median(lengths[codes != 0]) > 2 if codes.any() else False)
    # A button's line may rise and fall while a stimulus code is held.
    brief = np.append(False, lengths[:-1] <= _LONGEST_PULSE * sfreq)
    resumed = fell & brief & (codes == np.append([0, 0], codes)[:-2]) & _mostly_rests(codes, lengths)
    kept = (codes != 0) & ~settling & ~resumed
    return list(zip(starts[kept].tolist(), codes[kept].tolist(), strict=True))


def _mostly_rests(codes: np.ndarray, lengths: np.ndarray) -> bool:
    return bool(lengths[codes == 0].sum() > 0.2 * lengths.sum())


def _from_rest(codes: np.ndarray, lengths: np.ndarray, sfreq: float) -> np.ndarray:
    """Make the level at which the channel rests zero, and take the lines that idle high out of every code."""
    codes = codes & ~(np.bitwise_and.reduce(codes) & _HIGH_LINES)
    levels, which = np.unique(codes, return_inverse=True)
    rest = levels[np.bincount(which, lengths).argmax()]
    others = (codes != rest) & (codes != 0)
    if rest == 0:
        return codes
    if not others.any():
        return codes if len(codes) > 2 else 0 * codes  # one code with brief gaps, or a level that only stands
    returns = (np.append(rest, codes[:-1]) == rest) | (np.append(codes[1:], rest) == rest)
    idle_lines = bool((codes[others] & rest == rest).all())
    pulsed = np.median(lengths[others]) <= _LONGEST_PULSE * sfreq and lengths[others].sum() < 0.4 * lengths.sum()
    if returns[others].mean() < 0.9 or not (pulsed or (idle_lines and len(set(codes[others])) > 1 and rest > 3)):
        return codes  # each level is held for a trial or a block
    return np.where(others, codes & ~rest if idle_lines else codes, 0)


def _add(contents: Contents, triggers: list[tuple[int, str]]) -> None:
    """A code that always comes with one annotation is kept as its echo, for a spec that names the code."""
    annotated = defaultdict(set)
    for event in contents.events:
        annotated[round(event.onset * contents.sfreq)].add(event.name)
    beside: dict[str, set[str]] = {}
    for sample, code in triggers:
        names = set().union(*(annotated.get(sample + step, ()) for step in range(-_SAME_MOMENT, _SAME_MOMENT + 1)))
        if code not in names:
            beside[code] = beside.get(code, names) & names
            contents.events.append(Event(sample / contents.sfreq, 0.0, code))
    contents.echoes = [
        code
        for code, names in beside.items()
        if names.difference(*(beside[other] for other in beside if other != code))
    ]
