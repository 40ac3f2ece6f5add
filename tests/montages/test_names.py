import mne
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eegframe.errors import InputError
from eegframe.montages.layouts import guess_layout, load_layout
from eegframe.montages.names import find_channel, name_channels
from tests.support.caps import EEGBCI_LABELS

TEN_FIVE = load_layout("standard_1005")


def names(labels, layout="standard_1005", **rename):
    return [channel.name for channel in name_channels(labels, load_layout(layout), rename)]


def test_dots_and_case():
    assert names(["Fc5.", "Cz..", "Fp1.", "FCC5H", " poz ", "AFP1"]) == ["FC5", "Cz", "Fp1", "FCC5h", "POz", "AFp1"]


def test_physionet_names_are_those_that_mne_gives():
    raw = mne.io.RawArray([[0.0]] * 64, mne.create_info(EEGBCI_LABELS, 160, "eeg"), verbose="error")
    mne.datasets.eegbci.standardize(raw)
    assert names(EEGBCI_LABELS) == raw.ch_names


@given(
    st.sampled_from([str.upper, str.lower, str]),
    st.sampled_from(["", "EEG ", "eeg_", "EEG-", "EEG:", "EEG"]),
    st.sampled_from(["", "..", " ", "-REF", "-Ref", "-LE", "-AVG", "-M1", "-A2", " - A1", ":M2", "_ref", "-A1+A2"]),
)
def test_every_site_under_every_decoration(case, prefix, suffix):
    sites = [site for site in TEN_FIVE.head if site not in ("O9", "O10")]
    assert names([f"{prefix}{case(site)}{suffix}" for site in sites]) == sites


def test_a_shared_suffix_is_the_reference():
    assert names(["EEG Fp1-CPz", "EEG C3-CPz", "EEG EOG1-CPz"]) == ["Fp1", "C3", None]
    assert names(["Fp1-Org", "C3-Org"]) == ["Fp1", "C3"]
    assert names([f"{site}-Cz" for site in ("F3", "F4", "P3", "P4")] + ["O1-O2"]) == ["F3", "F4", "P3", "P4", "O1-O2"]


@pytest.mark.parametrize(
    "label",
    [
        *(f"EEG {name}-REF" for name in ("A1", "A2", "ROC", "LOC", "EKG1", "26", "T1", "T2", "SP1", "C3P", "RESP1")),
        *("PHOTIC-REF", "IBI", "BURSTS", "SUPPR", "EMG-REF", "DC1-DC", "PULSE RATE", "EEG A2-A1", "ECG ECG", "EKG"),
        *("Photic", "E1-M2", "Chin1-Chin2", "ABD", "CHEST", "AIRFLOW", "SaO2", "M1", "EXG1", "Status", "STI 014"),
        *("EOG horizontal", "Resp oro-nasal", "Temp rectal", "Event marker", "EOG Fp1", "LEOG", "-", "--0", "VNS"),
    ],
)
def test_channels_off_the_scalp_are_left_out_with_a_reason(label):
    scalp, other = name_channels(["EEG FP1-REF", label], TEN_FIVE)
    assert (scalp.name, other.name, other.label, other.unknown) == ("Fp1", None, label, False)
    assert other.reason


@pytest.mark.parametrize("label", ["X1", "EEG Q7-REF", "C3-X1", "C33", "C3-C4-Cz"])
def test_an_unknown_label_is_flagged_and_never_placed(label):
    channel = name_channels(["Fz", "Pz", label], TEN_FIVE)[-1]
    assert channel.name is None and channel.unknown


def test_old_and_new_names_are_one_site():
    assert names(["T3", "T4", "T5", "T6"]) == names(["T7", "T8", "P7", "P8"]) == ["T7", "T8", "P7", "P8"]


@pytest.mark.parametrize(
    "labels", [["T3", "T7"], ["EEG F1-Ref-0", "EEG F1-Ref-1"], ["Cz-0", "Cz-1"], ["C3-M1", "C3-M2"], ["I1", "O9"]]
)
def test_two_labels_on_one_site_are_refused_by_name(labels):
    with pytest.raises(InputError, match=f"'{labels[0]}' and '{labels[1]}'"):
        names(["Oz", *labels])


def test_pairs_stay_pairs_and_a_repeat_is_reported():
    channels = name_channels(["FP1-F7", "FP1-F3", "T8-P8-0", "T8-P8-1", "T3-T5", "P7-T7"], TEN_FIVE)
    assert [channel.name for channel in channels] == ["Fp1-F7", "Fp1-F3", "T8-P8", None, "T7-P7", "P7-T7"]
    assert "T8-P8-0" in channels[3].reason
    assert names(["EEG Fpz-Cz", "EEG Pz-Oz"]) == ["Fpz-Cz", "Pz-Oz"]
    assert names(["T8-P8-0", "T8-P8-1"]) == ["T8-P8", None]
    assert names(["EEG Fpz-Cz"]) == ["Fpz-Cz"]


def test_a_double_banana_with_a_common_electrode_stays_bipolar():
    pairs = ["Fp1-F7", "F7-T7", "Fz-Cz", "C3-Cz", "C4-Cz", "P3-O1", "P7-O1"]
    assert names(pairs) == pairs


def test_mastoid_derivations_sit_at_their_scalp_electrode():
    assert names(["F3-M2", "F4-M1", "O1-A2", "M1-M2"]) == ["F3", "F4", "O1", None]


@pytest.mark.parametrize("vertex", ["Cz", "E129", "VREF", "Vertex Reference"])
def test_the_hydrocel_reference(vertex):
    assert names(["e1", "E128", vertex], "GSN-HydroCel-129") == ["E1", "E128", "Cz"]
    left_out = name_channels([vertex], load_layout("GSN-HydroCel-128"))[0]
    assert (left_out.name, left_out.unknown) == (None, False)


def test_numbered_layouts():
    assert names(["A1", "A2", "C3", "M1"], "biosemi128") == ["A1", "A2", "C3", None]
    assert names(["EEG 001", "EEG002"], "mgh60") == ["EEG001", "EEG002"]
    assert names(["1", "EEG 2", "3-4"], "easycap-M10") == ["1", "2", "3-4"]


def test_rename():
    assert names(["X1", "EEG T1-REF", "eeg x2"], X1="Cz", T1="FT9", X2="t3") == ["Cz", "FT9", "T7"]
    assert names(["C3", "C4"], C3="C4", C4="C3") == ["C4", "C3"]


def test_find_channel_takes_any_spelling_but_no_half_of_a_pair():
    known = ["Fp1", "T7", "C3-C4"]
    spellings = ["FP1.", "EEG T3-REF", "c3-c4", "C3", "Fp1-T7"]
    assert [find_channel(spelling, known) for spelling in spellings] == [0, 1, 2, None, None]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (EEGBCI_LABELS, "standard_1005"),
        (["EEG Fpz-Cz", "EEG Pz-Oz"], "standard_1005"),
        (["F3-M2", "E1-M2"], "standard_1005"),
        (["EEGFp1", "EEGC3"], "standard_1005"),
        ([f"E{n}" for n in range(1, 129)] + ["Cz"], "GSN-HydroCel-129"),
        ([f"E{n}" for n in range(1, 258)], "GSN-HydroCel-257"),
        ([f"E{n}" for n in range(1, 65)], "GSN-HydroCel-65_1.0"),
        ([f"E{n}" for n in range(1, 90)] + ["Cz"], None),
        ([f"{bank}{n}" for bank in "ABCD" for n in range(1, 33)], "biosemi128"),
        ([f"{bank}{n}" for bank in "ABCDEFGH" for n in range(1, 33)], "biosemi256"),
        ([f"{bank}{n}" for bank in "ABCDEFGH" for n in range(1, 17)], None),
        (["sine 1 Hz", "Status"], None),
    ],
)
def test_guess_layout(labels, expected):
    assert guess_layout(labels) == expected
