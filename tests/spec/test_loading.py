"""Specs as people write them give the clean spec's study, or a message with file, line and remedy."""

import tracemalloc

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from eegframe import InputError, schema
from eegframe.bundled import SPECS
from eegframe.planner.loading import load_spec

CLEAN = """\
datasets:
  hands:
    root: data
    pattern: "{participant}/R{run}.edf"
    select: {run: ["04", "08", "010"]}
    labels: {events: {"01": "no", "1e-3": "on"}}
    segments: {length: 4}
models:
  bandpower: {}
  tcn: {learning_rate: 0.001}
montages:
  even: {sample: [8, 16]}
grids:
  scaling:
    measure: train
    dataset: [hands]
    model: tcn
    train_montage: [full, even_8]
    n_segments: [5, 0]
    seed: [0, 1, 2]
"""


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "imagery.yaml").write_bytes(text.encode(encoding))
        return load_spec(tmp_path / "imagery.yaml").model_dump()

    return load


def changed(old, new):
    assert old in CLEAN
    return CLEAN.replace(old, new)


def test_the_name_is_the_files_stem_and_paths_start_beside_it(load, tmp_path):
    study = load(CLEAN)
    assert (study["name"], study["datasets"]["hands"]["root"]) == ("imagery", tmp_path / "data")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("datasets:", "\ufeffdatasets:"),
        ("\n", "\r\n"),
        ("\n", "  \n\n"),
        ("datasets:", "---\n# été\ndatasets:"),
        ('["04", "08", "010"]', "[04, 08, 010]"),
        ('{"01": "no", "1e-3": "on"}', "{01: no, 1e-3: on}"),
        ("0.001", "1e-3"),
        ("[0, 1, 2]", "0..2"),
        ("[0, 1, 2]", "[0..1, 2]"),
        ("[5, 0]", "[5, all]"),
        ("[hands]", "hands"),
        ("bandpower: {}", "bandpower:"),
        ("{length: 4}", "{<<: [{length: 4}, {length: 2}]}"),
        ("{length: 4}", "{length: 4, <<: {length: 2}}"),
    ],
)
def test_other_ways_to_write_it_mean_the_same(load, old, new):
    assert load(changed(old, new)) == load(CLEAN)


def test_utf16_means_the_same_and_latin1_is_named(load):
    assert load(CLEAN, "utf-16") == load(CLEAN)
    with pytest.raises(InputError, match="Save the spec as UTF-8"):
        load("# été\n" + CLEAN, "latin-1")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "segments: {l",
            "segmnets: {l",
            ":7: datasets.hands.segmnets: unknown key 'segmnets'. Did you mean 'segments'",
        ),
        ("    seed:", "    seeds:", ":20: grids.scaling.seeds: unknown key 'seeds'. Did you mean 'seed'"),
        ("  tcn: {l", "  bandpower: {l", ":10: 'bandpower' is also a key on line 9"),
        ("length: 4", "length: four", ":7: datasets.hands.segments.length: found 'four', but expected a number"),
        ("length: 4", "length: -4", ":7: .*greater than 0"),
        ("length: 4", "length: .nan", ":7: .*length"),
        ("{length: 4}", "{}", ":7: datasets.hands.segments: the key 'length' is missing"),
        ("measure: train", "measure: trian", ":15: .*Did you mean 'train'"),
        ("model: tcn", "model: TCN", ":17: .*there is no model 'TCN'. Did you mean 'tcn'"),
        ("even_8]", "even_9]", ":18: .*there is no montage 'even_9'"),
        ("[0, 1, 2]", "[0, 1, 1]", ":20: .*1 is listed twice"),
        ("[0, 1, 2]", "2..0", ":20: .*must ascend"),
        ("[0, 1, 2]", "[]", ":20: .*at least 1"),
        ("n_segments: [5, 0]", "sampling: uniformly", ":19: .*Did you mean 'uniform'"),
        ("n_segments: [5, 0]", "learning_rate: {tuen: [1]}", ":19: .*Did you mean 'tune'"),
        ("  even:", "  full:", ":12: .*'full' already stands for the whole cap"),
        ('"{participant}/R{run}.edf"', "{participant}/R{run}.edf", ":4: not valid YAML.*quote"),
        ("    model: tcn", "\tmodel: tcn", ":17: not valid YAML.*Indent with spaces"),
        ("root: data", "root: ${EEGFRAME_UNSET}/data", ":3: .*EEGFRAME_UNSET is not set"),
        ("root: data", "root: !!python/name:os.getcwd ''", ":3: a spec takes no tags"),
        (CLEAN, "", ": a spec maps `datasets`"),
    ],
)
def test_a_mistake_is_located_and_explained(load, old, new, message):
    with pytest.raises(InputError, match=f"imagery.yaml{message}"):
        load(changed(old, new))


DOUBLING = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 30))
MERGING = "a0: &a0 {x: 1}\n" + "".join(f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}\n" for n in range(1, 30))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "#" * 3_000_000, "256,000 bytes"),
        (DOUBLING, "aliases expanded"),
        (MERGING, "aliases expanded"),
        ("a: &a [*a]", "aliases expanded"),
        ("a:\n" + "- " * 5000 + "x", "nested"),
        (changed("[0, 1, 2]", "0..999999999999"), "100,000 values"),
        (changed("[0, 1, 2]", "0..999\n    split_seed: 0..999"), "4,000,000 cells"),
    ],
    ids=["bytes", "aliases", "merges", "cycle", "depth", "range", "cells"],
)
def test_a_spec_beyond_a_limit_is_refused_in_little_memory(load, text, message):
    load(CLEAN)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            load(text)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


@given(st.integers(0, len(CLEAN)), st.integers(0, 12), st.text("{}[]:,-&*!? \n\"'0a.~<", max_size=4))
def test_a_garbled_spec_loads_or_gives_an_input_error(tmp_path_factory, start, length, text):
    path = tmp_path_factory.getbasetemp() / "garbled.yaml"
    path.write_text(CLEAN[:start] + text + CLEAN[start + length :])
    try:
        assert load_spec(path).grids
    except InputError as error:
        assert str(error).startswith(str(path))


@pytest.mark.parametrize("path", sorted(SPECS.glob("*.yaml")), ids=lambda path: path.stem)
def test_bundled_specs_load_and_satisfy_the_json_schema(path, monkeypatch, tmp_path):
    monkeypatch.setenv("EEG_DATA", str(tmp_path))
    assert load_spec(path.stem).grids
    jsonschema.validate(yaml.safe_load(path.read_text()), schema())


def test_the_json_schema_refuses_an_unknown_key():
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(changed("    seed:", "    seeds:")), schema())
