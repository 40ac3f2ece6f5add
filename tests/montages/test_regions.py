import numpy as np
import pytest

from eegframe.errors import InputError
from eegframe.montages.regions import assign_regions, region_weights
from tests.support.caps import STUDY_CAPS, cap_of, study_cap


def regions_of(cap, table="10"):
    regions = assign_regions(cap, table)
    return {name: regions.of(place) for place, name in enumerate(cap.names)}


def test_ten_twenty_sites_lie_where_their_names_say():
    found = regions_of(study_cap("10-20"))
    assert [found[name] for name in ("Fp1", "F8", "C3", "T8", "P7", "P4", "O1", "Cz")] == [
        *("left_frontal", "right_frontal", "left_central", "right_temporal", "left_temporal", "right_parietal"),
        *("left_occipital", "left_central+right_central"),
    ]


def test_hydrocel_electrodes_share_the_region_of_their_ten_twenty_equivalents():
    # The equivalents that EGI prints on its sensor layout.
    equivalents = {"E22": "Fp1", "E24": "F3", "E11": "Fz", "E122": "F8", "E36": "C3", "E104": "C4", "E45": "T7"}
    equivalents |= {"E52": "P3", "E62": "Pz", "E96": "P8", "E70": "O1", "E83": "O2"}
    net, named = regions_of(study_cap("hydrocel")), regions_of(study_cap("10-20"))
    assert {name: net[name] for name in equivalents} == {name: named[site] for name, site in equivalents.items()}


@pytest.mark.parametrize("table", ["10", "20"])
@pytest.mark.parametrize("name", STUDY_CAPS)
def test_every_region_is_filled_and_every_channel_placed(name, table):
    cap = study_cap(name)
    regions = assign_regions(cap, table)
    assert regions.members.shape == (int(table), len(cap))
    assert regions.members.any(axis=1).all()
    np.testing.assert_array_equal(regions.members.sum(axis=0), 1 + (abs(cap.template[:, 0]) < 0.002))
    for region, inside in zip(regions.names, regions.members, strict=True):
        assert (cap.template[inside, 0] * (1 if region.startswith("right") else -1) > -0.002).all()
    if name != "lee2019":
        np.testing.assert_array_equal(regions.members[::2].sum(axis=1), regions.members[1::2].sum(axis=1))


def test_a_namesake_elsewhere_on_the_head_goes_by_position():
    assert regions_of(cap_of("C4 C6 A19", "biosemi128"))["C6"] == "right_frontal"


def test_an_empty_region_takes_the_nearest_electrode_and_says_so():
    cap = study_cap("10-20")
    regions = assign_regions(cap, "10")
    montage = ["O2", "F3", "Fz", "C3", "T8"]
    weights, notes = region_weights(regions, cap, [cap.names.index(name) for name in montage])
    by_region = dict(zip(regions.names, weights.tolist(), strict=True))
    assert by_region["left_frontal"] == [0, 0.5, 0.5, 0, 0]
    assert by_region["left_occipital"] == [1, 0, 0, 0, 0]
    assert "left_occipital is empty and takes O2" in notes
    assert len(notes) == 5
    np.testing.assert_allclose(weights.sum(axis=1), 1)


def test_a_users_table(tmp_path):
    path = tmp_path / "regions.csv"
    path.write_text("Channel;Region\nFP1;front\nT3;side\nfp1;side\nAF7;front\n")
    assert regions_of(cap_of("Fp1 T7 Oz"), str(path)) == {"Fp1": "front+side", "T7": "side", "Oz": ""}


@pytest.mark.parametrize(
    ("rows", "message"), [("Fp1,front\nFpp2,front", "Did you mean 'Fp2'"), ("Fp1,front\nOz,back", "'back' holds none")]
)
def test_a_users_mistakes(tmp_path, rows, message):
    (tmp_path / "regions.csv").write_text(f"channel,region\n{rows}\n")
    with pytest.raises(InputError, match=message):
        assign_regions(cap_of("Fp1 Fp2"), str(tmp_path / "regions.csv"))
