import mne
import numpy as np
import pytest
from pydantic import ValidationError
from scipy.spatial.distance import cdist, pdist

from eegframe.errors import InputError
from eegframe.montages.channel_sets import channel_sets
from eegframe.montages.regions import assign_regions
from eegframe.montages.subsets import resolve_family
from eegframe.spec.montages import MontageSection, member_names
from tests.support.caps import STUDY_CAPS, cap_of, study_cap


def family(cap, **keys):
    return resolve_family("key", MontageSection(**keys), cap, assign_regions(cap, "10"))


def names(cap, **keys):
    (montage,) = family(cap, **keys)
    return list(cap.pick(montage.picks).names)


def test_listed_channels_keep_their_order_in_any_spelling():
    assert names(study_cap("10-20"), channels=["o2", "EEG T3-REF", "Fp1."]) == ["O2", "T7", "Fp1"]
    assert names(cap_of("Fp1-F7 T7-P7"), channels=["T3-T5"]) == ["T7-P7"]


def test_exclude():
    assert names(cap_of("Fp1 Fp2 T7 Cz"), exclude=["FP2", "T3"]) == ["Fp1", "Cz"]
    assert family(cap_of("Cz"), exclude="Cz")[0].skipped


def test_the_bundled_sets_are_nested():
    cap = study_cap("lee2019")
    large, small = names(cap, channels="lee2019-32"), names(cap, channels="lee2019-16")
    assert (len(cap), len(large), len(small)) == (62, 32, 16)
    assert set(small) < set(large)
    assert all(list(cap_of(channels).names) == channels for channels in channel_sets().values())


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"channels": ["Fpp1"]}, "no scalp channel 'Fpp1'. Did you mean 'Fp1'"),
        ({"channels": ["T3", "T7"]}, "'T3' and 'T7' are one channel"),
        ({"like": "GSN-Hydrocel32"}, "Did you mean 'GSN-HydroCel-32'"),
        ({"drop_regions": ["left_frontl"]}, "Did you mean 'left_frontal'"),
    ],
)
def test_mistakes(keys, message):
    with pytest.raises(InputError, match=message):
        family(study_cap("10-20"), **keys)


@pytest.mark.parametrize("keys", [{}, {"sample": 4, "like": "biosemi16"}, {"channels": "Cz", "seed": 1}, {"sample": 0}])
def test_a_section_has_one_kind(keys):
    with pytest.raises(ValidationError):
        MontageSection(**keys)


def test_like_finds_the_same_sites_where_the_cap_has_them():
    wanted = mne.channels.make_standard_montage("biosemi32").ch_names
    assert sorted(names(study_cap("eegbci"), like="biosemi32")) == sorted(wanted)


@pytest.mark.parametrize(("net", "count"), [("GSN-HydroCel-32", 32), ("GSN-HydroCel-64_1.0", 64), ("10-20", 19)])
def test_like_is_one_to_one_and_near(net, count):
    cap = study_cap("hydrocel")
    (montage,) = family(cap, like=net)
    target = study_cap(net) if net == "10-20" else cap_of([f"E{n + 1}" for n in range(count)], net)
    assert len(set(montage.picks)) == len(montage.picks) == count
    assert np.median(cdist(target.template, cap.template[list(montage.picks)]).min(axis=1)) < 0.015


def test_more_channels_than_the_cap_is_skipped():
    cap = study_cap("10-20")
    assert [bool(montage.skipped) for montage in family(cap, sample=[19, 20])] == [False, True]
    assert "32 channels" in family(cap, like="GSN-HydroCel-32")[0].skipped


def unmirrored(cap, picks):
    points = cap.template[list(picks)]
    return {cap.names[picks[i]] for i in np.flatnonzero(cdist(points, points * [-1, 1, 1]).min(axis=1) > 0.008)}


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("name", STUDY_CAPS)
def test_sample_gives_every_count_exactly_and_symmetrically(name, seed):
    cap = study_cap(name)
    n_symmetric = len(cap) - len(unmirrored(cap, range(len(cap))))
    assert n_symmetric == (60 if name == "lee2019" else len(cap))
    for count, montage in enumerate(family(cap, sample=f"1..{len(cap)}", seed=seed), 1):
        assert montage.name == f"key_{count}"
        assert list(montage.picks) == sorted(set(montage.picks)) and len(montage.picks) == count
        assert len(unmirrored(cap, montage.picks)) == max(0, count - n_symmetric)
        n_midline, share = (abs(cap.template[list(montage.picks), 0]) < 0.002).sum(), abs(cap.template[:, 0]) < 0.002
        assert abs(n_midline - count * share.mean()) <= 1 or count > n_symmetric - 4


@pytest.mark.parametrize("count", [8, 10, 16, 20, 32])
@pytest.mark.parametrize("name", STUDY_CAPS)
def test_sample_spreads_wider_than_random_draws(name, count):
    cap, rng = study_cap(name), np.random.default_rng(0)

    def spacing_and_gap(picks):
        points = cap.head[list(picks)]
        return pdist(points).min(), cdist(cap.head, points).min(axis=1).max()

    spacings, gaps = np.transpose([spacing_and_gap(rng.permutation(len(cap))[:count]) for _ in range(100)])
    for seed in range(4):
        spacing, gap = spacing_and_gap(family(cap, sample=count, seed=seed)[0].picks)
        assert spacing > np.median(spacings) and gap < np.median(gaps)


@pytest.mark.parametrize("kind", ["sample", "random"])
def test_the_seed_decides(kind):
    cap = study_cap("eegbci")
    first, again, other = (names(cap, **{kind: 16}, seed=seed) for seed in (0, 0, 1))
    assert first == again != other and len(first) == 16
    assert family(cap, **{kind: [8, 16]})[1].picks == family(cap, **{kind: 16})[0].picks


def test_sample_on_caps_with_no_midline_or_no_pairs():
    assert len(names(cap_of("F3 F4 C3 C4 O1 O2"), sample=3)) == 3
    assert len(names(cap_of("Fp1 F3 C3 P3 O1"), sample=4)) == 4


def test_drop_regions():
    cap = study_cap("10-20")
    assert set(cap.names) - set(names(cap, drop_regions="frontal")) == {"Fp1", "Fp2", "F7", "F3", "Fz", "F4", "F8"}
    each = {montage.name: montage for montage in family(cap, drop_regions="each")}
    assert len(each) == 10 and each["key_left_central"].dropped_region == "left_central"
    assert set(cap.names) - set(cap.pick(each["key_left_central"].picks).names) == {"C3", "Cz"}
    assert family(cap_of("C3 C4"), drop_regions="occipital")[0].skipped


def test_member_names():
    assert member_names("even", MontageSection(sample=[8, 16])) == ["even_8", "even_16"]
    assert member_names("back", MontageSection(drop_regions="frontal")) == ["back"]
    assert member_names("lose", MontageSection(drop_regions="each")) is None
