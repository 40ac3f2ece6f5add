"""Channel labels, bad channels and units, as they come out of files."""

import mne
import numpy as np
import pytest

from eegframe.errors import InputError
from tests.support.recordings import CHANNELS, FORMATS, audit, load, make_raw, noise, save, signals, write


@pytest.mark.parametrize(
    ("labels", "names", "left_out"),
    [
        (["Fc5.", "Cz..", "Fp1.", "FCC5H"], ["FC5", "Cz", "Fp1", "FCC5h"], []),
        (["EEG FP1-REF", "EEG C3-LE", "EEG EKG1-REF"], ["Fp1", "C3"], ["EEG EKG1-REF"]),
        (["EEG Fp1-CPz", "EEG C3-CPz", "EEG EOG-CPz"], ["Fp1", "C3"], ["EEG EOG-CPz"]),
        (["F3-M2", "C4-M1", "E1-M2", "Chin1-Chin2"], ["F3", "C4"], ["E1-M2", "Chin1-Chin2"]),
        (["FP1-F7", "FP1-F3", "T3-T5"], ["Fp1-F7", "Fp1-F3", "T7-P7"], []),
    ],
)
def test_each_signal_arrives_under_its_canonical_name(root, labels, names, left_out):
    written = noise(0, len(labels))
    write(root / "a.edf", written, labels)
    cohort = load(root)
    assert sorted(cohort.cap.names) == sorted(names)
    assert signals(cohort)["a.edf"] == pytest.approx(
        written[[names.index(name) for name in cohort.cap.names]], abs=0.01
    )
    assert audit(cohort, "channel", "renamed") == {old: f"is {new}" for old, new in zip(labels, names, strict=False)}
    assert list(audit(cohort, "channel")) == left_out


def test_old_and_new_names_share_a_column_but_not_a_file(root):
    write(root / "a.edf", noise(0, 2), ["T3", "Cz"])
    write(root / "b.edf", noise(1, 2), ["Cz", "T7"])
    assert load(root).cap.names == ("T7", "Cz")
    write(root / "c.edf", noise(2, 3), ["T3", "T7", "Cz"])
    with pytest.raises(InputError, match=r"c\.edf.*'T3' and 'T7'"):
        load(root)
    cohort = load(root, select={"participant": ["b", "c"]}, exclude_channels=["Cz", "T3"])
    assert signals(cohort)["c.edf"] == pytest.approx(noise(2, 3)[[1]], abs=0.01)


def test_a_repeated_pair_is_reported_and_pairs_are_not_rereferenced(root):
    path = write(root / "a.edf", noise(0, 4), ["FP1-F7", "FP1-F3", "T8-P8", "T8-XX"])
    path.write_bytes(path.read_bytes().replace(b"T8-XX", b"T8-P8"))
    cohort = load(root)
    assert set(cohort.cap.names) == {"Fp1-F7", "Fp1-F3", "T8-P8"}
    assert cohort.reference == "none"
    assert audit(cohort, "channel") == {"T8-P8-1": "a duplicate of 'T8-P8-0'"}


def test_an_unknown_channel_stops_the_plan_until_the_spec_settles_it(root):
    write(root / "a.edf", noise(0, 3), ["C3", "C4", "X1"])
    with pytest.raises(InputError, match=r"a\.edf.*X1.*rename.*exclude_channels"):
        load(root)
    assert load(root, exclude_channels="x1").cap.names == ("C3", "C4")
    assert load(root, channels=["c4"]).cap.names == ("C4",)
    assert load(root, rename={"X1": "Pz"}).cap.names == ("C3", "C4", "Pz")


@pytest.mark.parametrize("key", ["channels", "exclude_channels"])
def test_a_channel_that_no_file_has_is_a_mistake(root, key):
    write(root / "a.edf", noise(0))
    with pytest.raises(InputError, match=f"`{key}`.*'Fp3'"):
        load(root, **{key: ["C3", "Fp3"]})


def damaged_cohort(root, damage):
    """Ten recordings of a field that is smooth over the scalp; the last has something wrong with Cz."""
    channels = ["F3", "Fz", "F4", "C3", "Cz", "C4", "P3", "Pz", "P4"]
    places = mne.channels.make_standard_montage("colin27_1005").get_positions()["ch_pos"]
    for number in range(10):
        clean = 10 * np.array([places[name] for name in channels]) @ noise(number, 3)
        values = clean.copy()
        if number == 9 and damage in ("flat", "not finite"):
            values[4, 500 if damage == "not finite" else slice(None)] = np.nan if damage == "not finite" else 0
        raw = make_raw(values, channels)
        raw.info["bads"] = ["Cz"] if (number, damage) == (9, "marked bad") else []
        save(raw.drop_channels(["Cz"] if (number, damage) == (9, "absent") else []), root / f"p{number}.fif")
    return clean


@pytest.mark.parametrize("damage", ["flat", "not finite", "marked bad", "absent"])
def test_a_bad_channel_costs_its_recording_or_is_interpolated(root, damage):
    clean = damaged_cohort(root, damage)
    cohort = load(root)
    assert audit(cohort, "recording") == {"p9.fif": f"Cz is {damage}"}
    assert list(audit(cohort, "participant")) == ["p9"]
    assert "1 participant excluded, 1 recording excluded" in cohort.summary()

    cohort = load(root, bad_channels="interpolate")
    assert audit(cohort, "channel", "interpolated") == {"Cz": damage}
    repaired = signals(cohort)["p9.fif"]
    assert np.delete(repaired, 4, 0) == pytest.approx(np.delete(clean, 4, 0), abs=1e-3)
    assert np.std(repaired[4] - clean[4]) < 0.15 * np.std(clean[4])


def test_a_flat_reference_leaves_the_cap_and_no_recording(root):
    for number in range(3):
        write(root / f"p{number}.edf", noise(number) * (np.array(CHANNELS) != "Cz")[:, None])
    cohort = load(root)
    assert (len(cohort.recordings), len(cohort.cap)) == (3, 7)
    assert "flat in p0.edf" in audit(cohort, "channel")["Cz"]


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_an_implausible_amplitude_stops_with_the_unit_that_mends_it(root, suffix, scale):
    write(root / f"a{suffix}", noise(0) * scale)
    unit = {1e-3: "mV", 1e3: "nV"}[scale] if suffix != ".fif" else {1e-3: None, 1e3: "mV"}[scale]
    with pytest.raises(InputError, match=f"a{suffix}.*implausible.*`unit" + (f": {unit}`" if unit else "`")):
        load(root, "{participant}" + suffix)
    if unit:
        mended = signals(load(root, "{participant}" + suffix, unit=unit))
        assert mended[f"a{suffix}"] == pytest.approx(noise(0), abs=0.02)


@pytest.mark.parametrize("claimed", [b"mV", b"V ", b"  "])
def test_unit_overrules_an_edf_header(root, claimed):
    path = write(root / "a.edf", noise(0))
    path.write_bytes(path.read_bytes().replace(b"uV      ", claimed + b"      "))
    with pytest.raises(InputError, match="unit: uV"):
        load(root)
    assert signals(load(root, unit="uV"))["a.edf"] == pytest.approx(noise(0), abs=0.01)


def test_one_file_in_another_unit_is_found_among_good_ones(root):
    for name, scale in {"a": 1, "b": 1e6, "c": 1}.items():
        write(root / f"{name}.fif", noise(ord(name)) * scale)
    with pytest.raises(InputError, match=r"b\.fif"):
        load(root)
    assert list(signals(load(root, bad_files="exclude"))) == ["a.fif", "c.fif"]


def test_offsets_and_drift_are_not_taken_for_a_wrong_unit(root):
    write(root / "a.fif", noise(0, seconds=60) + np.linspace(20_000, 30_000, 6000))
    assert len(load(root).segments) == 15


def test_digitised_positions_serve_where_no_template_fits(root):
    places = {"north": [0, 0.09, 0.04], "top": [0, 0, 0.13], "west": [-0.08, 0, 0.04], "east": [0.08, 0, 0.04]}
    raw = make_raw(noise(0, 4), places)
    save(raw, root / "a.fif")
    with pytest.raises(InputError, match=r"no template fits.*north.*`layout`"):
        load(root)
    save(raw.set_montage(mne.channels.make_dig_montage(places, coord_frame="head")), root / "a.fif")
    cap = load(root).cap
    assert cap.head == pytest.approx(np.array([places[name] for name in cap.names]), abs=1e-6)
