import mne
import numpy as np
import pytest

from eegframe.errors import InputError
from eegframe.montages.channel_sets import channel_sets
from eegframe.montages.layouts import digitised_layout, load_layout, make_cap
from tests.support.caps import cap_of, study_cap


def mne_head_positions(names, template):
    info = mne.create_info(list(names), 100, "eeg").set_montage(template)
    return np.array([channel["loc"][:3] for channel in info["chs"]])


def native_positions(names, template):
    positions = mne.channels.make_standard_montage(template).get_positions()["ch_pos"]
    return np.array([positions[name] for name in names])


@pytest.mark.parametrize("template", ["colin27_1005", "biosemi64", "biosemi128", "GSN-HydroCel-129", "easycap-M1"])
def test_head_positions_are_those_of_set_montage(template):
    names = [name for name in load_layout(template).head if name not in ("O9", "O10")]
    cap = cap_of(names, template)
    np.testing.assert_allclose(cap.head, mne_head_positions(cap.names, template), atol=1e-8)


def test_old_and_new_template_names_are_one_layout(recwarn):
    assert load_layout("standard_1020") is load_layout("colin27_1020") is load_layout("Standard_1020")
    assert not recwarn


@pytest.mark.parametrize("template", ["standard_1005", "biosemi64", "fsaverage_1005"])
def test_reve_gets_a_named_site_where_it_learnt_it(template):
    cap = cap_of(channel_sets()["10-20"], template)
    np.testing.assert_array_equal(cap.template, native_positions(cap.names, "colin27_1005"))


def test_reve_gets_the_hydrocel_net_with_its_vertex_on_cz():
    cap = study_cap("hydrocel")
    shift = native_positions(["Cz"], "colin27_1005") - native_positions(["Cz"], "GSN-HydroCel-129")
    np.testing.assert_allclose(cap.template, native_positions(cap.names, "GSN-HydroCel-129") + shift, atol=1e-8)


def test_the_order_is_front_to_back_and_left_to_right():
    expected = "Fp1 Fpz Fp2 AF7 F7 F3 Fz F4 FT9 FC5 FCC5h T7 C5 C3h Cz T8 TP7 P7 Pz PO10 O1 Oz O2 Iz"
    assert " ".join(cap_of(sorted(expected.split())).names) == expected
    assert cap_of("E10 E2 E100 E1", "GSN-HydroCel-128").names == ("E1", "E2", "E10", "E100")
    assert cap_of("C4 A10 C3 A2", "biosemi128").names == ("A2", "A10", "C3", "C4")


def test_a_pair_sits_at_its_midpoint():
    pairs, ends = cap_of("Fp1-F3 Fp1-F7"), cap_of("Fp1 F7")
    assert pairs.names == ("Fp1-F7", "Fp1-F3")
    np.testing.assert_allclose(pairs.head[0], ends.head.mean(axis=0))
    np.testing.assert_allclose(pairs.template[0], ends.template.mean(axis=0))


def test_digitised_positions_reach_the_template_frame():
    cap = study_cap("10-20")
    positions = dict(zip(map(str.upper, cap.names), cap.head, strict=True)) | {"X": [np.nan] * 3, "Y": [0, 0, 0]}
    layout = digitised_layout(dict(reversed(positions.items())))
    again = make_cap(layout.head, layout)
    assert again.names == cap.names
    np.testing.assert_allclose(again.template, cap.template, atol=1e-9)


def write_positions(path, names, positions, separator=",", decimal="."):
    rows = [
        [name, *(f"{value:.9f}".replace(".", decimal) for value in row)]
        for name, row in zip(names, positions, strict=True)
    ]
    path.write_text("\n".join(separator.join(row) for row in [["Name", "X", "Y", "Z"], *rows]))
    return str(path)


@pytest.mark.parametrize(("scale", "separator", "decimal"), [(1, ",", "."), (100, ";", ","), (1000, ",", ".")])
def test_a_table_with_fiducials_in_any_unit_and_frame(tmp_path, scale, separator, decimal):
    cap, found = study_cap("10-20"), mne.channels.make_standard_montage("colin27_1005").get_positions()
    points = np.vstack([cap.template, found["nasion"], found["lpa"], found["rpa"]])
    turned = points[:, [1, 0, 2]] * [1, -1, 1] * scale
    path = write_positions(tmp_path / "cap.csv", [*cap.names, "Nz", "LPA", "RPA"], turned, separator, decimal)
    np.testing.assert_allclose(cap_of(cap.names, path).head, cap.head, atol=1e-6)


def test_a_table_without_fiducials_is_laid_on_the_head(tmp_path):
    cap = study_cap("eegbci")
    path = write_positions(tmp_path / "cap.tsv", cap.names, cap.template * 9 + 3, "\t")
    assert np.linalg.norm(cap_of(cap.names, path).head - cap.head, axis=1).max() < 0.01


def test_a_file_that_mne_reads(tmp_path):
    (tmp_path / "cap.loc").write_text(
        "1 -90 0.25 C3\n2 90 0.25 C4\n3 0 0.25 FZ\n4 180 0.5 Oz\n5 0 0 Cz\n6 -90 0.5 T3\n"
    )
    cap = cap_of("C3 C4 Fz Oz Cz T7", str(tmp_path / "cap.loc"))
    assert np.linalg.norm(cap.head - cap_of(cap.names).head, axis=1).max() < 0.025


def test_turned_axes_are_refused(tmp_path):
    cap = study_cap("10-20")
    path = write_positions(tmp_path / "cap.csv", cap.names, cap.template[:, [1, 0, 2]] * [1, -1, 1])
    with pytest.raises(InputError, match="x point right"):
        load_layout(path)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("cap.csv", "name,x,y,z\nCz,0,0,high\n", "three numbers"),
        ("cap.csv", "name,x,y,z\nCz,0,0,1\nCz,0,1,0\n", "two rows"),
        ("cap.csv", "name,x,y,z\nT3,-1,0,0\nT7,-1,1,0\n", "second position"),
        ("cap.csv", "name,x,y,z\nCz,0,0,1\nFz,0,1,1\n", "do not span"),
        ("cap.csv", "name,x,y,z\nCz,0,0,1\nNz,0,1,0\nLPA,0,1,0\nRPA,0,1,0\n", "fiducials"),
        ("cap.csv", "name,x,y,z\nCz,n/a,n/a,n/a\n", "no scalp electrode"),
        ("cap.csv", "name,x,y\nCz,0,0\n", "z"),
        ("cap.elc", "nonsense", "cannot be read"),
        ("cap.xyz", None, "does not exist"),
    ],
)
def test_bad_positions_files(tmp_path, name, text, message):
    if text:
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        load_layout(str(tmp_path / name))


def test_a_misspelt_template():
    with pytest.raises(InputError, match="Did you mean 'biosemi64'"):
        load_layout("biosemi-64")
