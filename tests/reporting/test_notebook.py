"""Results in a notebook: the user's own data frames, the summary, and the look of a chart."""

import html
import re

import pandas as pd
import polars as pl
import pytest
import vl_convert

from eegframe.errors import InputError
from tests.support.report_study import AWKWARD

AGES = {"participant": ["sim-001", "sim-002"], "age": [31, 47]}


@pytest.mark.parametrize(
    "people", [pl.DataFrame(AGES), pl.LazyFrame(AGES), pd.DataFrame(AGES), pd.DataFrame(AGES).set_index("participant")]
)
def test_sql_joins_a_frame(study, people):
    query = "SELECT DISTINCT participant, age FROM segments JOIN people USING (participant) ORDER BY age"
    assert study.sql(query, people=people).to_dict(as_series=False) == AGES


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        ({}, r"pass it by name in Python: sql\(query, people=frame\)"),
        ({"Scores": pl.DataFrame(AGES)}, "already a table named 'Scores'"),
        ({"intervals": pl.DataFrame(AGES)}, "already a table named 'intervals'"),
        ({"people": AGES}, "'people' is of type dict"),
        ({"people": pd.DataFrame({"age": [31, "unknown"]})}, "Give each column one type"),
    ],
)
def test_a_mistaken_frame_is_explained(study, frames, message):
    with pytest.raises(InputError, match=message):
        study.sql("FROM people", **frames)


def test_the_summary_keeps_names_as_text(study):
    shown = study._repr_html_()
    assert set(re.findall(r"<([^\s>/]+)", shown)) == {"div", "p", "b", "code", "table", "tr", "th", "td"}
    assert all(AWKWARD[part] in html.unescape(shown) for part in ("name", "dataset", "model", "grid"))


def svg(chart):
    return vl_convert.vegalite_to_svg(chart.to_dict(validate=False))


@pytest.mark.parametrize(
    ("name", "filters", "colors", "drawn"),
    [
        ("within_montage", {"grid": "blocks"}, {"narrow": "teal"}, ['fill="teal"', 'fill="#0072B2"']),
        ("score_by_channels", {}, ["#123456"], ['stroke="#123456"', 'fill="#123456"']),
        ("montage_transfer", {}, ["white", "red"], ['fill="rgb(255, 0, 0)"']),
        ("training_curves", {}, "set1", ['stroke="#e41a1c"']),
    ],
)
def test_a_chart_takes_a_size_a_title_and_colours(study, name, filters, colors, drawn):
    image = svg(study.chart(name, width=333, height=111, title="Mine <b>", colors=colors, **filters))
    assert "h333v111h-333Z" in image
    assert "Mine &lt;b&gt;" in image
    assert "Simulated data" in image
    assert all(part in image for part in drawn)


def test_a_resized_head_stays_round(study):
    image = svg(study.chart("montage_maps", width=300, height=400, colors="teal"))
    assert "h300v300h-300Z" in image
    assert "M-124.95,0" in image  # the outline begins at the left ear
    assert 'fill="teal"' in image


@pytest.mark.parametrize(
    ("look", "message"),
    [
        ({"width": "wide"}, "expected a number of pixels"),
        ({"colors": ["teal"]}, "needs 2 colours, and got 1"),
        ({"colors": ["teal", "oragne"]}, "Did you mean 'orange'"),
        ({"colors": {"tcn": "teal"}}, "has no 'tcn'"),
    ],
)
def test_a_mistaken_look_is_explained(study, look, message):
    with pytest.raises(InputError, match=message):
        study.chart("within_montage", grid="blocks", **look)
