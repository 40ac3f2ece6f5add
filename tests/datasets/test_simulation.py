import json
from collections import Counter

import numpy as np
import pytest
from scipy.signal import welch

from eegframe.datasets.read.simulator import simulate, simulated_recordings
from eegframe.errors import InputError
from eegframe.spec.simulation import Simulation


def cohort(layout="standard_1005", **keys):
    return simulated_recordings(Simulation(**keys), layout)


def log_amplitudes(recording, band):
    """(n_trials, n_channels)"""
    microvolts, sfreq, names = simulate(recording.recipe)
    freqs, power = welch(microvolts.reshape(len(names), len(recording.events), -1), sfreq, nperseg=200)
    return np.log(power[..., (freqs > band[0]) & (freqs < band[1])].mean(axis=-1)).T / 2


def class_effect(recording, label, band):
    values, labels = log_amplitudes(recording, band), np.array([event[2] for event in recording.events])
    difference = values[labels == label].mean(axis=0) - values[labels == "rest"].mean(axis=0)
    return dict(zip(recording.recipe["channels"], difference, strict=True))


def test_the_recipe_alone_decides_the_signal():
    small, large = cohort(n_participants=3, n_sessions=2), cohort(n_participants=7, n_sessions=2, classes=["a", "b"])
    assert [recording.recipe for recording in small] == [recording.recipe for recording in large[:6]]
    first = simulate(small[0].recipe)[0]
    np.testing.assert_array_equal(first, simulate(json.loads(json.dumps(small[0].recipe)))[0])
    for other in (small[1], small[2], cohort(seed=1)[0]):
        assert abs(np.corrcoef(first.ravel(), simulate(other.recipe)[0].ravel())[0, 1]) < 0.03
    assert first.shape == (19, 8000) and 12 < first.std() < 20


def test_each_class_has_its_rhythm_at_the_site_and_nowhere_else():
    (recording,) = cohort(n_participants=1, n_trials=300, classes=["rest", "a", "b"], site="T4", shift=0, effect=0.6)
    for label, band, other in (("a", (8.5, 12.5), (14, 29)), ("b", (14, 29), (8.5, 12))):
        found = class_effect(recording, label, band)
        assert found.pop("T8") == pytest.approx(0.6, abs=0.06)
        assert max(map(abs, [*found.values(), *class_effect(recording, label, other).values()])) < 0.12


@pytest.mark.parametrize("effect", [0, 0.4])
def test_each_sd_of_a_continuous_target_raises_the_rhythm_by_the_effect(effect):
    (recording,) = cohort(n_participants=1, n_trials=300, target="continuous", shift=0, effect=effect)
    values = [float(event.name) for event in recording.events]
    slopes = 10 * np.polyfit(values, log_amplitudes(recording, (8.5, 12.5)), 1)[0]
    assert slopes == pytest.approx([effect * (name == "C3") for name in recording.recipe["channels"]], abs=0.06)


def test_with_no_effect_even_a_shift_says_nothing_about_the_label():
    (recording,) = cohort(n_participants=1, n_trials=200, effect=0, shift=5)
    assert max(map(abs, class_effect(recording, "task", (8, 13)).values())) < 0.1


def test_a_participant_keeps_their_shift_and_fingerprint_over_sessions():
    recordings = cohort(n_participants=2, n_sessions=2, n_trials=40, shift=1, participant_fingerprint=0.5, site="O1")
    shifts = np.corrcoef([list(class_effect(recording, "task", (14, 29)).values()) for recording in recordings])
    prints = np.corrcoef([log_amplitudes(recording, (14, 29)).mean(axis=0) for recording in recordings])
    for found in (shifts, prints):
        assert min(found[0, 1], found[2, 3]) > 0.95 and abs(found[0, 2]) < 0.6


def test_a_trials_fingerprint_has_the_stated_size():
    (recording,) = cohort(n_participants=1, n_trials=60, effect=0, trial_fingerprint=0.8)
    assert log_amplitudes(recording, (14, 29)).std() == pytest.approx(0.8, abs=0.06)


def test_labels_are_balanced():
    per_participant = cohort(n_participants=9, n_sessions=2, label_per="participant", classes=["a", "b", "c"])
    labels = {(recording.participant, event[2]) for recording in per_participant for event in recording.events}
    assert Counter(label for _, label in labels) == {"a": 3, "b": 3, "c": 3}
    assert all(Counter(event[2] for event in one.events) == {"rest": 10, "task": 10} for one in cohort())


def test_any_layout_and_a_region_as_the_site():
    recipe = cohort("GSN-HydroCel-128")[0].recipe
    assert len(recipe["channels"]) == 128 and recipe["channels"][np.argmax(recipe["focus"])] == "E36"
    recipe = cohort(channels=["fz", "F3", "F4", "T3"], site="left_frontal")[0].recipe
    assert dict(zip(recipe["channels"], recipe["focus"], strict=True)) == {"F3": 1, "Fz": 0, "F4": 0, "T7": 0}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"site": "left_centrl"}, "left_central"),
        ({"channels": ["Czz"]}, "Did you mean 'Cz'"),
        ({"channels": ["T3", "T7"]}, "twice"),
    ],
)
def test_mistakes(keys, message):
    with pytest.raises(InputError, match=message):
        cohort(**keys)
