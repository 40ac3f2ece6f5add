"""The report and its exported figures name no participant, recording, field value or path."""

import html
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import eegframe
from eegframe.store.store import Store
from tests.support.recordings import CHANNELS, noise, write
from tests.support.studies import finish, simulated_spec

PRIVATE = re.compile(r"PID\d|pid\d|HIVPOS|DEPRESSED|WELLNESS|visitX|_raw\.fif|clinic_folder")
AGES = [f"{20.137 + number**2 / 2:.3f}" for number in range(11)]
PROBE = {"measure": "probe", "model": "bandpower", "probe": {"c": 1}}
NETWORKS = """
from torch import nn

class Power(nn.Module):
    def forward(self, microvolts):
        return microvolts.std(-1).log()

def broken():
    raise RuntimeError(f"PID003 is HIVPOS, says {__file__}")
"""


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    """Twelve people. The first has a third diagnosis, and the last no row in the table."""
    folder = tmp_path_factory.mktemp("clinic_folder")
    events = [(onset, 1, "LR"[onset % 2]) for onset in range(16)]
    for number in range(12):
        write(folder / f"data/PID{number:03}_visitX_raw.fif", noise(number, 9, 16), [*CHANNELS, "ECG"], events=events)
    groups = ["HIVPOS", *["DEPRESSED", "WELLNESS"] * 5]
    rows = "".join(f"PID{number:03},{group},{AGES[number]}\n" for number, group in enumerate(groups))
    (folder / "data/people.csv").write_text(f"id,group,age\n{rows}")
    (folder / "networks.py").write_text(NETWORKS)
    return folder


def spec_of(clinic, grids, models=None, **keys):
    dataset = {"root": clinic / "data", "pattern": "{participant}_{visit}_raw.fif", "participants": "people.csv"}
    return simulated_spec(grids, models) | {"datasets": {"cohort": dataset | {"segments": {"length": 1}} | keys}}


def sent(store, formats=()):
    """Return the page, having checked it and the names and contents of the exported figures."""
    page = html.unescape(eegframe.report(store, formats=formats).read_text(encoding="utf-8"))
    figures = [path.name + path.read_text(encoding="utf-8") for path in store.glob("figures/*/*")]
    assert bool(figures) == bool(formats)
    assert set(PRIVATE.findall(" ".join([page, *figures]))) == set()
    assert str(store.parent) not in page
    return page


def table(page, name):
    body = page.split(f'data-name="{name}"')[1].split("</tbody>")[0].split("<tbody>")[1]
    return [tuple(re.findall(r"<td[^>]*>(.*?)</td>", row)) for row in body.split("<tr>")[1:]]


def test_those_left_out_are_counted_and_diagnoses_are_not_named(clinic, tmp_path):
    labels = {"field": "group", "map": ["DEPRESSED", "WELLNESS"]}
    results = finish(
        spec_of(clinic, {"g": PROBE}, labels=labels, segments={"length": 1, "max_per_label": 10}), tmp_path
    )
    page = sent(tmp_path)
    assert table(page, "intake_counts") == [
        ("channel", "excluded", "1"),
        ("participant", "excluded", "2"),
        ("recording", "excluded", "2"),
        ("segment", "excluded", "60"),
    ]
    assert '"true_class":["negative","negative","positive","positive"]' in page
    assert "classes: 2, by the field “group”" in page
    assert "eegframe sql audit" in page
    assert "eegframe sql notes" in page
    assert "PID000" in results.sql("intake_audit")["participant"]


@pytest.mark.parametrize("field", ["participant", "group"])
def test_classes_that_are_ids_or_unlisted_values_are_only_counted(clinic, tmp_path, field):
    finish(spec_of(clinic, {"g": {"measure": "similarity", "montage": "full"}}, labels={"field": field}), tmp_path)
    assert f"classes: {12 if field == 'participant' else 3}, by the field “{field}”" in sent(tmp_path)


@pytest.mark.parametrize("n_people", [4, 11])
def test_a_numeric_target_is_shown_only_over_five_people_or_more(clinic, tmp_path, n_people):
    keys = {"labels": {"field": "age", "kind": "regression"}, "split": {"folds": 2}}
    people = [f"PID{number:03}" for number in range(n_people)]
    finish(spec_of(clinic, {"g": PROBE}, select={"participant": people}, **keys), tmp_path)
    page = sent(tmp_path).split("<script>")[0]
    assert not [age for age in AGES if age in page]
    assert "target: the field “age”" + (", mean 37.6, SD 17.2)" if n_people > 4 else ")") in page
    assert ('data-name="predicted_values"' in page) == (n_people > 4)


def test_own_models_skipped_cells_and_failures_name_nobody(clinic, tmp_path):
    models = {name: {"architecture": f"encoder:{name}", "code": clinic / "networks.py"} for name in ("Power", "broken")}
    train = {"measure": "train", "training": {"max_batches": 1, "batch_size": 4}, "n_segments": [4, 99]}
    grids = {"tuned": train | {"model": "Power", "learning_rate": {"tune": [0.01, 0.1]}}, "lost": train}
    keys = {"labels": {"events": {"L": "left", "R": "right"}}, "split": {"by": "trial"}}
    spec = spec_of(clinic, grids, models, select={"participant": ["PID003", "PID004"]}, **keys)
    eegframe.plan(spec, tmp_path, progress=False)
    assert eegframe.execute(tmp_path, device="cpu", workers=1, progress=False).failed
    results = eegframe.open(tmp_path)
    assert results.sql("missing_cells")["reason"].str.contains("PID003").any()

    page = sent(tmp_path, ["svg"])
    assert ("lost", "broken", "blocked", "1") in table(page, "missing_counts")
    assert "classes: left, right" in page
    first, second = (results.chart("tuned_rates", participant=name).to_dict() for name in ("PID003", "PID004"))
    assert results.chart("tuned_rates").to_dict() == first != second
    assert "one participant's model" in " ".join(first["title"]["subtitle"])


def test_an_alert_stands_above_the_findings_and_in_each_figure_of_scores(tmp_path):
    """Each label comes from its own half of the recordings."""
    for number in range(8):
        events = [(onset, 1, "LR"[onset // 8]) for onset in range(16)]
        write(tmp_path / f"data/PID{number:03}_visitX_raw.fif", noise(number, 8, 16), events=events)
    keys = {"labels": {"events": ["L", "R"]}, "split": {"by": "trial", "folds": 2}, "participants": None}
    results = finish(spec_of(tmp_path, {"g": PROBE}, **keys), tmp_path / "store")
    [message] = results.sql("SELECT message FROM alerts WHERE kind = 'time_confound'")["message"]
    page = sent(tmp_path / "store")
    assert page.count(message) == 1
    assert page.index(message) < page.index(">Findings</h2>")
    assert "see the alerts: time_confound" in " ".join(results.chart("within_montage").to_dict()["title"]["subtitle"])
    assert "alerts" not in " ".join(results.chart("montage_maps").to_dict()["title"]["subtitle"])


def test_an_encoder_without_weights_is_not_called_random(clinic, tmp_path):
    models = {"Power": {"architecture": "encoder:Power", "code": clinic / "networks.py"}}
    finish(spec_of(clinic, {"g": PROBE | {"model": "Power"}}, models, labels={"events": ["L", "R"]}), tmp_path)
    text = re.sub("<pre>.*?</pre>", "", sent(tmp_path).split("<script>")[0], flags=re.DOTALL)
    assert "any weights are untrained: Power." in text
    assert "random" not in text.lower()


def test_no_free_text_of_the_store_reaches_the_page_whatever_it_says(clinic, tmp_path):
    grids = {"g": PROBE | {"n_segments": [4, 8, 99], "n_participants": [2, 4], "test_montage": ["full", "many"]}}
    spec = spec_of(clinic, grids, labels={"events": ["L", "R"]}) | {"montages": {"many": {"sample": 50}}}
    finish(spec, tmp_path)
    free = {"audit": ["reason", "item"], "notes": ["note"], "tasks": ["skipped"], "recordings": ["reason"]}
    for name, columns in free.items():
        rows = pq.read_table(path := Store(tmp_path).plans()[0].folder / f"{name}.parquet")
        marked = [row | {key: row[key] and "HIVPOS" for key in columns} for row in rows.to_pylist()]
        pq.write_table(pa.Table.from_pylist(marked, rows.schema), path)
    assert "HIVPOS" in eegframe.sql("scaling_heatmap", tmp_path)["reason"]
    assert 'data-name="scaling_heatmap"' in sent(tmp_path)


def test_a_query_that_fails_does_not_print_its_error(tmp_path):
    finish(simulated_spec({"g": PROBE}), tmp_path / "store")
    (Store(tmp_path / "store").plans()[0].folder / "channels.parquet").write_bytes(b"torn")
    assert "The query failed. For the details, run: eegframe sql montage_maps" in sent(tmp_path / "store")


@pytest.mark.parametrize(("lowpass", "cut"), [(40, False), (50, True)])
def test_the_methods_say_when_a_prefilter_was_left_out(tmp_path, lowpass, cut):
    eegframe.plan(simulated_spec({"g": PROBE}, dataset={"prefilter": {"band": [1, lowpass]}}), tmp_path, progress=False)
    assert ("at or above a recording's Nyquist" in sent(tmp_path)) == cut
