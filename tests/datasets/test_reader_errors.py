"""A file that its reader cannot settle alone is read, or refused with its cause and the remedy."""

import sys

import pytest

from eegframe.errors import InputError
from tests.support.devices import edit, write_edf, write_neuroscan
from tests.support.recordings import load, noise, signals, windows, write


@pytest.mark.parametrize("width", [2, 4])
@pytest.mark.parametrize("stated", [0, 1200, 99_999])
def test_neuroscan_of_either_width_whatever_its_header_counts(root, width, stated):
    write_neuroscan(root / "a.cnt", noise(0), [(2, 7)], width, stated)
    cohort = load(root, labels={"events": ["7"]})
    assert signals(cohort)["a.cnt"] == pytest.approx(noise(0), abs=0.06)
    assert windows(cohort) == [(2, "7")]


def test_neuroscan_with_more_samples_than_it_counts_asks_and_takes_the_answer(root):
    write_neuroscan(root / "a.cnt", noise(0), stated=500)
    with pytest.raises(InputError, match=r"counts 500 samples.*recompute_n_samples"):
        load(root)
    cohort = load(root, options={"recompute_n_samples": True})
    assert signals(cohort)["a.cnt"] == pytest.approx(noise(0), abs=0.06)


@pytest.mark.parametrize("suffix", [".edf", ".bdf"])
@pytest.mark.parametrize("apart", [False, True])
def test_annotations_in_a_code_page(root, suffix, apart):
    events = [(0, 0, "aaaa"), (4, 0, "bbbb")]
    path = write_edf(root / f"a{suffix}", noise(0), events=None if apart else events)
    path = write_edf(root / f"a-s{suffix}", None, events=events) if apart else path
    edit(edit(path, b"aaaa", "睁眼".encode("gbk")), b"bbbb", "闭眼".encode("gbk"))
    labels = {"events": ["睁眼", "闭眼"], "file": path.name if apart else None}
    with pytest.raises(InputError, match=r"not in UTF-8.*`options: \{encoding"):
        load(root, "{participant:1}" + suffix, labels=labels)
    cohort = load(root, "{participant:1}" + suffix, labels=labels, options={"encoding": "gbk"})
    assert windows(cohort) == [(0, "睁眼"), (4, "闭眼")]


@pytest.mark.parametrize(("name", "package"), [("a.cnt", "antio"), ("a.nedf", "defusedxml")])
def test_a_missing_package_is_named_and_excludes_no_file(root, monkeypatch, name, package):
    (root / name).write_bytes(b"RIFF" + bytes(20_000))
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(InputError, match=f"{name}: .*pip install {package}") as caught:
        load(root, bad_files="exclude")
    assert "bad_files" not in str(caught.value)


@pytest.mark.parametrize("suffix", [".edf", ".vhdr"])
def test_an_option_that_the_reader_lacks(root, suffix):
    write(root / f"a{suffix}", noise(0))
    with pytest.raises(InputError, match=r"does not take these `options`.*data_fromat"):
        load(root, "{participant}" + suffix, options={"data_fromat": "int16"})


@pytest.mark.parametrize(("real", "claimed"), [(".bdf", ".edf"), (".edf", ".bdf")])
def test_edf_and_bdf_under_each_others_suffix(root, real, claimed):
    write_edf(root / f"a{real}", noise(0)).rename(root / f"a{claimed}")
    with pytest.raises(InputError, match=f"Change its suffix to {real}"):
        load(root)


def test_a_format_that_is_not_read_says_what_to_convert_it_to(root):
    (root / "a.xdf").write_bytes(b"XDF:")
    with pytest.raises(InputError, match=r"reads no \.xdf files.*convert"):
        load(root)
