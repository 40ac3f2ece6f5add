"""The manual is true: its examples run, its links lead somewhere, and its generated pages are current."""

import re
import shlex
from pathlib import Path

import mne
import numpy as np
import pytest
import yaml
from click.testing import CliRunner

import eegframe
from docs.generate import pages
from eegframe.cli import main
from eegframe.planner.loading import load_spec
from eegframe.spec.datasets import Dataset
from tests.support.studies import finish, simulated_spec

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ANY_SPEC = {
    "datasets": {"cohort": {"source": "simulated", "segments": {"length": 2}}},
    "models": {"bandpower": {}},
    "grids": {"any": {"measure": "probe", "dataset": "cohort", "model": "bandpower"}},
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def examples(language):
    return [
        pytest.param(block, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, block in enumerate(blocks(page, language))
    ]


def commands(page):
    lines = [line for block in blocks(page, "(?:sh|bash|console)") for line in block.replace("\\\n", " ").splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("eegframe ")]


def test_generated_pages_are_current():
    for page, text in pages(ROOT / "docs").items():
        assert page.read_text() == text, "run `python docs/generate.py`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_files_and_commands_parse(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
    for name, *arguments in commands(page):
        redirected = arguments.index(">") if ">" in arguments else None
        main.commands[name].make_context(name, [re.sub(r"\$\{?\w+\}?", "1", each) for each in arguments[:redirected]])


@pytest.mark.parametrize("text", examples("yaml"))
def test_yaml_examples_are_specs_or_parts_of_one(text, tmp_path, monkeypatch):
    monkeypatch.setenv("EEG_DATA", str(tmp_path))
    example = yaml.safe_load(text)
    if example.keys() <= Dataset.model_fields.keys():
        files = {"root": "data", "labels": {"field": "group"}, "segments": {"length": 2}}
        example = {"datasets": {"cohort": files | ({} if "source" in example else {"pattern": "*"}) | example}}
    if "grids" not in example:
        example = ANY_SPEC | {key: ANY_SPEC.get(key, {}) | section for key, section in example.items()}
    assert load_spec(example).grids


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    store = tmp_path_factory.mktemp("demo")
    eegframe.plan("demo", store, progress=False)
    assert eegframe.execute(store, progress=False).ok
    return eegframe.open(store)


def test_it_finds_what_was_planted(demo):
    assert demo.sql("SELECT region FROM region_costs WHERE rank = 1").item() == "left_parietal"
    query = "SELECT value FROM scores WHERE measure = 'train' AND metric = 'auroc' ORDER BY n_train_participants"
    few, *_, many = demo.sql(query)["value"]
    assert many > few + 0.05


@pytest.mark.parametrize("query", examples("sql"))
def test_sql_examples_give_rows(demo, query, tmp_path):
    if "FROM audit" in query:  # the demo's intake changes nothing
        eegframe.plan(simulated_spec({"g": {"measure": "probe"}}, dataset={"exclude_channels": "Cz"}), tmp_path)
        demo = eegframe.open(tmp_path)
    assert len(demo.sql(query))


@pytest.mark.parametrize("page", ["advice", "report"])
def test_python_examples_run(demo, page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("results").symlink_to(demo.path)
    names = {"eegframe": eegframe}
    exec("".join(blocks(ROOT / "docs" / f"{page}.md", "python")), names)
    assert len(names["advice"].table("recommendations")) if page == "advice" else Path("transfer.pdf").stat().st_size


def test_the_example_of_an_own_model_runs(tmp_path):
    page = ROOT / "docs" / "own-models.md"
    (tmp_path / "my_model.py").write_text(blocks(page, "python")[0])
    spec = simulated_spec({"g": {"measure": "probe"}}, yaml.safe_load(blocks(page, "yaml")[1])["models"])
    (tmp_path / "spec.yaml").write_text(yaml.safe_dump(spec))
    results = finish(tmp_path / "spec.yaml", tmp_path / "store")
    assert results.sql("SELECT DISTINCT len(vector) FROM embeddings").item() == 10 * 2 * 32  # regions, seconds, width


def test_the_examples_of_an_own_pipeline_and_of_its_export_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("EEGFRAME_STORE", raising=False)
    page = ROOT / "docs" / "classical-models.md"
    Path("mine.py").write_text(blocks(page, "python")[0])
    spec = simulated_spec({"g": {}}, yaml.safe_load(blocks(page, "yaml")[0])["models"], channels=["C3", "C4", "Pz"])
    scores = finish(spec, "results").sql("SELECT value FROM scores WHERE metric = 'auroc'")["value"]
    assert (len(scores), scores.min() > 0.7) == (4, True)
    noise = np.random.default_rng(0).normal(0, 15e-6, (3, 1000))
    names = {"eegframe": eegframe, "raw": mne.io.RawArray(noise, mne.create_info(["C3", "C4", "Pz"], 100, "eeg"))}
    exec(blocks(ROOT / "docs" / "export.md", "python")[0], names)
    assert names["table"].height == 5


def test_the_quick_start_runs_as_written(tmp_path, monkeypatch):
    page = ROOT / "docs" / "quick-start.md"
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("EEGFRAME_STORE", raising=False)
    Path("first.yaml").write_text(blocks(page, "yaml")[0])
    for arguments in commands(page):
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
    names = {}
    exec(blocks(page, "python")[0], names)
    assert names["scores"]["value"].max() > 0.8
    assert names["chart"].to_dict()
