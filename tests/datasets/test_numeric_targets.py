"""Regression targets: from a field, an events table, the events' names or the simulator."""

import numpy as np
import pytest
from pydantic import ValidationError

from eegframe.changes import dataset_state
from eegframe.datasets.intake.cohort import load_cohort
from eegframe.datasets.leaks.screening import screened
from eegframe.errors import InputError
from eegframe.spec.datasets import Dataset, Labels
from tests.support.devices import bids_file, write_table
from tests.support.recordings import audit, load, noise, rejected, write

AGE = {"field": "age", "kind": "regression"}
TIMES = {"column": "response_time", "kind": "regression"}
ROWS = [
    (0, 1, "go", "0,45"),
    (2, 1, "stop", "0.9"),
    (4, 1, "go", "n/a"),
    (6, 1, "go", "1"),
    (8, 1, "go", "0.3"),
    (8.2, 0.5, "BAD_blink", "n/a"),
    (10, 1, "cross", ""),
]


def people(root, ages, labels=AGE, sites=None, **keys):
    for number in range(len(ages)):
        if not (path := root / f"s{number:02}.fif").exists():
            write(path, noise(number, seconds=8 if number else 40))
    rows = [(f"s{number:02}", age, sites[number] if sites else "x") for number, age in enumerate(ages)]
    write_table(root / "people.tsv", ("id", "age", "site"), *rows)
    return load(root, "{participant}.fif", participants="people.tsv", labels=labels, **keys)


def trials(root, rows=ROWS, labels=TIMES, **segments):
    write(bids_file(root, "eeg.edf"), noise(0, seconds=14))
    write_table(bids_file(root, "events.tsv"), ("onset", "duration", "trial_type", "response_time"), *rows)
    return load(root, source="bids", labels=labels, segments={"length": 1} | segments)


def by(column, cohort):
    return dict(cohort.segments.select(column, "true_value").rows())


def test_ages_as_people_save_them(root):
    cohort = people(root, ["71", "8,5", "", "n/a", "07", "7.0", "1e1"])
    assert by("participant", cohort) == {"s00": 71, "s01": 8.5, "s04": 7, "s05": 7, "s06": 10}
    assert audit(cohort, "recording") == {"s02.fif": "its age is missing", "s03.fif": "its age is missing"}
    assert cohort.notes == ["Recordings are left out whose age is missing or NA (2)."]
    assert cohort.is_regression and cohort.classes == ["lower", "upper"]
    values = np.repeat([71, 8.5, 7, 7, 10], [10, 2, 2, 2, 2])
    assert f"target 7 to 71, mean {values.mean():.2f}, SD {values.std():.1f}" in cohort.summary()
    assert "lower" not in cohort.summary() and "positive" not in cohort.summary()


@pytest.mark.parametrize(
    ("ages", "upper"), [("9 1 2 3", {9, 3}), ("5 5 5 4", {5}), ("4 4 4 5", {5}), ("1 2 2 2 3 3", {3})]
)
def test_the_halves_count_participants_and_keep_ties_together(root, ages, upper):
    segments = people(root, ages.split()).segments  # the first participant has most of the segments
    assert set(segments.filter(label="upper", class_index=1)["true_value"]) == upper
    assert not upper & set(segments.filter(label="lower", class_index=0)["true_value"])


@pytest.mark.parametrize(
    ("ages", "keys", "message"),
    [
        (["70", "89+"], {}, r"s01\.fif: its age is '89\+', but a regression needs a number"),
        (["70", "inf"], {}, "needs a number"),
        (["950", "1,250"], {}, "Write 1.250 or 1250"),
        (["70", "70,0"], {}, "every segment has the value 70"),
        (["70", "71"], {"split": {"by": "trial"}}, "each participant has one value"),
        (["70", "71", "55", "62", "68", "89+"], {"labels": {"field": "age"}}, "`kind: regression`.*`kind: classes`"),
    ],
)
def test_unusable_values(root, ages, keys, message):
    with pytest.raises(InputError, match=message):
        people(root, ages, **keys)


def test_a_few_codes_stay_classes_and_many_can_be_made_to(root):
    assert people(root, list("121212"), {"field": "age"}).classes == ["1", "2"]
    assert people(root, list("123456"), {"field": "age", "kind": "classes"}).classes == list("123456")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (AGE | {"map": ["1"]}, "`map` goes with classes"),
        (AGE | {"positive": "1"}, "`positive` goes with classes"),
        (AGE | {"column": "x"}, "either in a `field` or in the events"),
        ({"kind": "regression", "events": ["go"]}, "name the `column`"),
        (TIMES | {"events": {"go": "fast"}}, "without labels"),
    ],
)
def test_keys_that_contradict_a_regression(keys, message):
    with pytest.raises(ValidationError, match=message):
        Labels.model_validate(keys)


def test_each_row_with_a_number_is_a_trial(root):
    cohort = trials(root)
    assert by("onset", cohort) == {0: 0.45, 2: 0.9, 6: 1}
    assert rejected(cohort) == {8: "overlaps a span marked bad"}
    cohort = trials(root, labels=TIMES | {"events": ["go"]})
    assert by("onset", cohort) == {0: 0.45, 6: 1}
    assert cohort.unused_events == {"stop": 1, "cross": 1}
    assert cohort.tables["audit"].filter(kind="trial")["count"].to_list() == [1]
    assert "1 of 4 trials are left out because a row's response_time is missing." in cohort.notes


@pytest.mark.parametrize(
    ("cells", "labels", "message"),
    [
        (["1", "timeout"], TIMES, r"eeg\.edf: a row's response_time is 'timeout'"),
        (["n/a", ""], TIMES, "missing in every trial"),
        (["1", "2"], TIMES | {"events": ["goo"]}, "Did you mean 'go'"),
        (["1", "2"], TIMES | {"column": "response_tme"}, "response_time"),
        (["1", "2"], {"kind": "regression"}, "an event's name is 'go'.*`labels.column`"),
        ([*"123456", "n/a"], {"column": "response_time"}, "`kind: regression`.*`kind: classes`"),
        ([*"123456", "n/a"], {"column": "response_time", "events": ["go"]}, "`kind: regression`"),
    ],
)
def test_unusable_columns(root, cells, labels, message):
    with pytest.raises(InputError, match=message):
        trials(root, [(2 * place, 1, "go", cell) for place, cell in enumerate(cells)], labels)


def test_overlap_and_max_per_label_with_a_number_for_each_trial(root):
    rows = [(onset, 1, "go", onset + 100) for onset in (0, 0.5, 3, 5, 7)]
    assert list(by("onset", trials(root, rows))) == [3, 5, 7]
    assert list(by("onset", trials(root, rows, overlap="keep", max_per_label=3))) == [0, 0.5, 3]


def test_the_names_of_events_as_numbers_are_halved_within_each_participant(root):
    for number in range(2):
        events = [(2 * trial, 1, str(100 * number + value)) for trial, value in enumerate([-1.5, 4, 2, 3])]
        write(root / f"s{number}.fif", noise(number), events=[*events, (9, 1, "BAD_x")])
    for split, expected in (("trial", [0, 1, 0, 1] * 2), ("participant", [0] * 4 + [1] * 4)):
        cohort = load(root, labels={"kind": "regression"}, segments={"length": 1}, split={"by": split})
        assert cohort.segments["true_value"].to_list() == [-1.5, 4, 2, 3, 98.5, 104, 102, 103]
        assert cohort.segments["class_index"].to_list() == expected


def test_an_edited_age_changes_only_its_own_recording(root):
    dataset = Dataset(source="simulated", segments={"length": 4})
    before, after = (dataset_state(people(root, ["20", "30", age]), dataset)["recordings"] for age in ("40", "41"))
    assert [name for name in before if before[name] != after[name]] == ["s02.fif"]


def test_alerts_speak_of_the_target(root, tmp_path):
    cohort = people(root, list(map(str, range(20, 34))), sites="a" * 7 + "b" * 7)
    doubts = screened(cohort, Dataset(source="simulated", segments={"length": 4}), tmp_path).doubts
    assert "predicts a high or low target in 14 participants" in doubts["site_confound"]
    write(root / "long/s.fif", noise(0, seconds=40), events=[(trial, 1, str(trial)) for trial in range(40)])
    cohort = load(root / "long", labels={"kind": "regression"}, segments={"length": 1})
    for split, message in (("trial", "The target changes slowly"), ("participant", "The target rises or falls")):
        dataset = Dataset(source="simulated", segments={"length": 1}, split={"by": split})
        assert screened(cohort, dataset, tmp_path).doubts["time_confound"].startswith(message)


@pytest.mark.parametrize("label_per", ["trial", "participant"])
def test_a_simulated_target_needs_no_labels(tmp_path, label_per):
    keys = {"target": "continuous", "label_per": label_per, "n_participants": 40, "n_sessions": 2, "n_trials": 2}
    dataset = Dataset(source="simulated", simulate=keys | {"channels": ["C3", "C4"]}, segments={"length": 4})
    values = load_cohort("data", dataset, tmp_path).segments.select("participant", "true_value").unique()["true_value"]
    assert len(values) == (40 if label_per == "participant" else 160)
    assert (values.mean(), np.std(values.to_numpy())) == pytest.approx((50, 10), abs=3)
