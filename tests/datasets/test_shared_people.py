"""A person who is in both a training and a test dataset stops the plan, and nobody else does."""

import numpy as np
import pytest
from scipy.signal import resample_poly

from eegframe.datasets.intake.cohort import load_cohort
from eegframe.datasets.leaks.shared_people import check_separate
from eegframe.errors import InputError
from eegframe.spec.datasets import Dataset
from tests.support.recordings import CHANNELS, noise, write


@pytest.fixture
def check(tmp_path):
    def run(*keys):
        sections = tuple(Dataset.model_validate({"segments": {"length": 2}} | each) for each in keys)
        cohorts = [load_cohort("data", section, tmp_path / "cache") for section in sections]
        check_separate(*cohorts, sections, ("clinic", "home"), tmp_path / "cache")

    return run


def folder(root, signals, channels=CHANNELS, sfreq=100, **keys):
    for name, signal in signals.items():
        write(root / f"{name}.fif", signal, channels, sfreq)
    return {"root": root, "pattern": "{participant}.fif", "labels": {"field": "participant"}} | keys


def test_equal_ids_stop_the_plan_unless_they_are_unrelated(root, check):
    clinic = folder(root / "a", {"sub-01": noise(0), "P2": noise(1), "x": noise(2)})
    home = folder(root / "b", {"1": noise(3), "p002": noise(4), "y": noise(5)})
    with pytest.raises(InputError, match=r"'clinic' and 'home' share 2 .*P2 as p002, sub-01 as 1\..*unrelated_ids"):
        check(clinic, home)
    check(clinic | {"unrelated_ids": True}, home)
    check(clinic, home | {"unrelated_ids": True})


def test_simulated_people_go_by_their_seed(check):
    def simulated(**keys):
        return {"source": "simulated", "simulate": {"n_participants": 2, "n_trials": 2} | keys}

    check(simulated(), simulated(seed=1))
    with pytest.raises(InputError, match=r"sim-001, sim-002\..*another `simulate.seed`"):
        check(simulated(), simulated(n_participants=3, sfreq=128) | {"unrelated_ids": True})


ORIGINAL = resample_poly(noise(0, seconds=40), 5, 2, axis=1)  # at 250 Hz
COPIES = {
    "cropped between samples, and resampled": (resample_poly(ORIGINAL[:, 3001:6000], 64, 125, axis=1), CHANNELS, 128),
    "one channel": (resample_poly(ORIGINAL[[4]], 2, 5, axis=1), ["Cz"], 100),
    "another reference and gain": (-2 * (ORIGINAL[:3] - ORIGINAL[7])[:, ::2], ["Fp1", "Fp2", "T3"], 125),
    "other names": (ORIGINAL[:4], ["F3", "F4", "P3", "P4"], 250),
}


@pytest.mark.parametrize("change", COPIES)
def test_a_copy_is_found_whatever_its_id(root, check, change):
    signal, channels, sfreq = COPIES[change]
    clinic = folder(root / "a", {"ann": ORIGINAL, "bob": noise(1, sfreq=250)}, sfreq=250, unrelated_ids=True)
    home = folder(root / "b", {"x": signal, "y": noise(2, len(channels), sfreq=sfreq)}, channels, sfreq)
    with pytest.raises(InputError, match=r"share 1 participant, going by their signal: ann as x\."):
        check(clinic, home)


def test_a_common_calibration_wave_hum_or_flat_stretch_is_no_copy(root, check):
    def recording(seed, sfreq):
        times, gains = np.arange(20 * sfreq) / sfreq, np.arange(1, 9)[:, None]
        hum = noise(seed, seconds=20, sfreq=sfreq) + 20 * gains * np.sin(2 * np.pi * 16.7 * times)
        waves = [10 * gains * wave for wave in (np.sin(20 * np.pi * times), np.sign(np.sin(np.pi * times)), 0 * times)]
        return np.hstack([*waves, hum, noise(seed + 9, seconds=20, sfreq=sfreq)])

    check(*(folder(root / f"{rate}", {f"s{rate}": recording(rate, rate)}, sfreq=rate) for rate in (100, 200)))


def test_real_recordings_at_another_rate_on_fewer_channels(real_data, check):
    def runs(name, people, **keys):
        labels, select = {"events": ["T1", "T2"]}, {"number": people, "run": ["04"]}
        return {"root": real_data / name, "pattern": "{number}/*R{run}.edf", "labels": labels, "select": select} | keys

    clinic = runs("eegmmidb-19ch", ["S001", "S002", "S003"], participant_id="{number}")
    check(clinic, runs("eegmmidb", ["S004", "S005"], participant_id="x-{number}"))
    with pytest.raises(InputError, match=r"signal: S003 as x-S003\."):
        check(clinic, runs("eegmmidb", ["S003", "S004"], participant_id="x-{number}"))
