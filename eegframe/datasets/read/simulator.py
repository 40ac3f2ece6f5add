"""Simulate EEG: 1/f noise, correlated between neighbouring electrodes, with effects planted in its band powers."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from eegframe.datasets.read.contents import Event, SimulationRecipe
from eegframe.errors import InputError, suggest
from eegframe.montages.cap import Cap
from eegframe.montages.channel_sets import expand_set
from eegframe.montages.layouts import TEN_FIVE, angles, directions, load_layout, make_cap
from eegframe.montages.names import find_channel
from eegframe.montages.regions import assign_regions
from eegframe.spec.simulation import Simulation

VERSION = 1  # part of each recipe: raise it when the same recipe gives another signal
BACKGROUND_MICROVOLTS = 15.0  # the background's standard deviation
BAND_EDGES = (4.0, 8.0, 13.0, 30.0)  # between delta, theta, alpha, beta and gamma
CLASS_BANDS = (2, 3, 1)  # the second class has more alpha, the third more beta, the fourth more theta
FOCUS_WIDTH = 0.25  # radians, about 2.4 cm
CONDUCTION_WIDTH = 0.25
TARGET_MEAN, TARGET_SD = 50.0, 10.0  # of a continuous target, like an age

_LABELS, _PARTICIPANT, _RECORDING, _VALUES = range(4)  # independent streams of random numbers


@dataclass(frozen=True)
class SimulatedRecording:
    """A recording without its signal, which `simulate(recipe)` makes. `events` holds its trials."""

    name: str
    participant: str
    fields: dict[str, str]
    events: list[Event]
    recipe: SimulationRecipe


def simulated_recordings(section: Simulation, layout: str | None = None) -> list[SimulatedRecording]:
    """List a cohort's recordings, without making any signal."""
    cap = _simulated_cap(section, layout or TEN_FIVE)
    n_times = round(section.trial_length * section.sfreq)
    length = n_times / section.sfreq
    new_recipe = partial(
        SimulationRecipe,
        **section.model_dump(
            include={"seed", "sfreq", "effect", "shift", "participant_fingerprint", "trial_fingerprint"}
        ),
        version=VERSION,
        n_times=n_times,
        channels=list(cap.names),
        directions=(directions(cap).round(4) + 0.0).tolist(),
        focus=_focus(section.site, cap).round(4).tolist(),
    )
    recordings = []
    for number in range(section.n_participants):
        participant = f"sim-{number + 1:03d}"
        for session in range(1, section.n_sessions + 1):
            if section.target == "continuous":
                values = _trial_values(section, number, session)
                recipe = new_recipe(participant=number, session=session, classes=[1] * len(values))
                recipe["strengths"] = [round((value - TARGET_MEAN) / TARGET_SD, 6) for value in values]
                labels, field = list(map(str, values)), "target"
            else:
                classes = _trial_classes(section, number, session)
                recipe = new_recipe(participant=number, session=session, classes=classes)
                labels, field = [section.classes[index] for index in classes], "group"
            fields = {"participant": participant, "session": str(session)}
            if section.label_per == "participant":
                fields[field] = labels[0]
            events = [Event(trial * length, length, label) for trial, label in enumerate(labels)]
            recordings.append(SimulatedRecording(f"{participant}_ses-{session}", participant, fields, events, recipe))
    return recordings


def simulate(recipe: SimulationRecipe) -> tuple[np.ndarray, float, list[str]]:
    """Make one recording: (n_channels, n_times) float32 µV, its rate, and its channels' names in the fixed order."""
    rng = np.random.default_rng([recipe["seed"], _RECORDING, recipe["participant"], recipe["session"]])
    freqs = np.fft.rfftfreq(recipe["n_times"], 1 / recipe["sfreq"])
    n_trials, n_channels = len(recipe["classes"]), len(recipe["channels"])
    noise = rng.standard_normal((n_trials, n_channels, 2 * len(freqs)), np.float32)
    spectra = (_conduction(np.array(recipe["directions"])) @ noise).view(np.complex64)
    spectra *= np.exp(_log_gains(recipe, rng), dtype=np.float32)[:, :, np.searchsorted(BAND_EDGES, freqs, "right")]
    spectra *= _background(freqs, recipe["n_times"])
    trials = np.fft.irfft(spectra, recipe["n_times"])
    return trials.transpose(1, 0, 2).reshape(n_channels, -1), recipe["sfreq"], recipe["channels"]


def _simulated_cap(section: Simulation, layout_name: str) -> Cap:
    layout = load_layout(layout_name)
    default = ["10-20"] if layout.name.startswith("colin27_10") else list(layout.head)
    names = []
    for spelling in expand_set(section.channels or default):
        if (name := layout.find(spelling)) is None:
            raise InputError(
                f"simulate.channels: {spelling!r} is no scalp site of {layout_name}. {suggest(spelling, layout.head)}"
            )
        if name in names:
            raise InputError(f"simulate.channels: the site {name} is listed twice. Remove {spelling!r}.")
        names.append(name)
    return make_cap(names, layout)


def _focus(site: str, cap: Cap) -> np.ndarray:
    """Return (n_channels,): each channel's share of the effect, which is 1 for the channel nearest to `site`."""
    regions, ten_five = assign_regions(cap, "10"), load_layout(TEN_FIVE)
    if site in regions.names:
        # Midline electrodes belong to two regions, and would plant the effect in both.
        inside = regions.members[regions.names.index(site)] & (regions.members.sum(axis=0) == 1)
        if not inside.any():
            raise InputError(f"simulate.site: no simulated channel lies in {site} alone. Choose another site.")
        return inside.astype(float)
    if (place := find_channel(site, cap.names)) is not None:
        centre = cap.pick([place])
    elif name := ten_five.find(site):
        centre = make_cap([name], ten_five)
    else:
        raise InputError(f"simulate.site: {site!r} is no site or region. {suggest(site, [*regions.names, *cap.names])}")
    squared = angles(directions(centre), directions(cap))[0] ** 2
    return np.exp((squared.min() - squared) / (2 * FOCUS_WIDTH**2))


def _trial_classes(section: Simulation, participant: int, session: int) -> list[int]:
    """Return each trial's class, random but balanced within a recording or among consecutive participants."""
    n_classes = len(section.classes)
    if section.label_per == "participant":
        order = np.random.default_rng([section.seed, _LABELS, participant // n_classes]).permutation(n_classes)
        return [int(order[participant % n_classes])] * section.n_trials
    rng = np.random.default_rng([section.seed, _LABELS, participant, session])
    return rng.permutation(np.resize(rng.permutation(n_classes), section.n_trials)).tolist()


def _trial_values(section: Simulation, participant: int, session: int) -> list[float]:
    """Return each trial's continuous target, which is normally distributed over trials or over participants."""
    per_trial = section.label_per == "trial"
    rng = np.random.default_rng([section.seed, _VALUES, participant, session if per_trial else 0])
    values = rng.normal(TARGET_MEAN, TARGET_SD, section.n_trials if per_trial else 1)
    return np.resize(values.round(2), section.n_trials).tolist()


def _log_gains(recipe: SimulationRecipe, rng: np.random.Generator) -> np.ndarray:
    """Return (n_trials, n_channels, n_bands): the log gain from class effects, shifts and fingerprints."""
    classes = np.array(recipe["classes"])
    shape = (len(recipe["channels"]), len(BAND_EDGES) + 1)
    own = np.random.default_rng([recipe["seed"], _PARTICIPANT, recipe["participant"]])
    fingerprint = recipe["participant_fingerprint"] * own.standard_normal(shape)
    effects = recipe["shift"] * own.standard_normal((classes.max() + 1, *shape))
    for index in range(1, len(effects)):
        repeats, band = divmod(index - 1, len(CLASS_BANDS))
        effects[index, :, CLASS_BANDS[band]] += (1 + repeats) * np.array(recipe["focus"])
    per_trial = recipe["trial_fingerprint"] * rng.standard_normal((len(classes), *shape))
    strengths = np.reshape(recipe.get("strengths", 1.0), (-1, 1, 1))
    return recipe["effect"] * strengths * effects[classes] + fingerprint + per_trial


def _conduction(unit_vectors: np.ndarray) -> np.ndarray:
    """Return (n_channels, n_channels): mixes each electrode's noise into its neighbours, keeping the variance."""
    spread = np.exp(-(angles(unit_vectors, unit_vectors) ** 2) / (2 * CONDUCTION_WIDTH**2)) + np.eye(len(unit_vectors))
    return (spread / np.linalg.norm(spread, axis=1, keepdims=True)).astype(np.float32)


def _background(freqs: np.ndarray, n_times: int) -> np.ndarray:
    """Return the amplitudes of a 1/f spectrum with an alpha peak, scaled for the inverse FFT of unit noise."""
    power = (1 + 3 * np.exp(-((freqs - 10) ** 2) / 8)) / (freqs + 2) * (freqs > 0)
    return (BACKGROUND_MICROVOLTS * n_times / 2 * np.sqrt(power / power.sum())).astype(np.float32)
