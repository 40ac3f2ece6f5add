"""The report of a grid without `measure` that predicts a number and is tested on another dataset."""

import html
import re

import pytest
import vl_convert

from tests.support.report_study import AWKWARD

USUAL = {"grid": "usual"}


def rows(chart):
    return chart.to_dict(validate=False)["datasets"]["rows"]


def subtitle(chart):
    return " ".join(chart.to_dict(validate=False)["title"]["subtitle"])


def scores(study, where):
    query = f"SELECT model, mean FROM intervals WHERE grid = 'usual' AND level = 'segment' AND {where}"
    return dict(study.sql(query).rows())


@pytest.mark.parametrize(("filters", "tested", "rate"), [({}, "ages", 0.001), ({"test_dataset": "home"}, "home", 0.01)])
def test_a_probe_a_pipeline_and_a_network_share_a_figure_of_r2(study, filters, tested, rate):
    chart = study.chart("within_montage", learning_rate=rate, **USUAL, **filters)
    expected = scores(study, f"metric = 'r2' AND test_dataset = '{tested}' AND coalesce(learning_rate = {rate}, true)")
    assert set(expected) == {AWKWARD["model"], "csp", "tcn"}
    assert {row["model"]: row["mean"] for row in rows(chart)} == pytest.approx(expected)
    assert re.findall(r"tested on (\w+)", subtitle(chart)) == list(filters.values())


def test_an_error_has_its_chance_level_and_no_ceiling(study):
    chart = study.chart("within_montage", metric="mae", **USUAL)
    assert all(row["chance"] > 1 for row in rows(chart))
    axis = re.search(r"titled 'Mean absolute error'.*? from 0 to (\d+)", vl_convert.vegalite_to_svg(chart.to_dict()))
    assert int(axis[1]) >= max(row["mean"] for row in rows(chart))


def test_predictions_are_drawn_in_bins_of_at_least_five_people(study):
    people = study.sql("""
        SELECT avg(true_value), avg(predicted_value) FROM predictions
        WHERE model = 'csp' AND test_dataset = 'ages' GROUP BY participant ORDER BY ALL
    """)
    bins = rows(study.chart("predicted_values", model="csp"))
    assert [row["n_people"] for row in bins] == [6, 5]
    for row, own in zip(bins, (people[:6], people[6:]), strict=True):
        assert (row["true_mean"], row["predicted_mean"]) == pytest.approx(own.mean().row(0))
    assert study.sql("confusion_matrix").filter(grid="usual").is_empty()


def test_a_transfer_stands_beside_the_score_within_its_dataset(study):
    drawn = {row["scored"]: row["mean"] for row in rows(study.chart("dataset_transfer", model="csp"))}
    transfer, within = (scores(study, f"metric = 'r2' AND test_dataset = '{name}'") for name in ("home", "ages"))
    assert drawn == pytest.approx(
        {
            "fitted on ages (3 channels), tested on home (3 channels)": transfer["csp"],
            "within ages (4 channels)": within["csp"],
        }
    )


def test_the_page_describes_the_target_the_pipeline_and_the_test_dataset(study, report):
    page = html.unescape(report.read_text(encoding="utf-8"))
    [(mean, deviation)] = study.sql(
        "SELECT avg(true_value), stddev(true_value) FROM (SELECT DISTINCT participant, true_value FROM segments "
        "WHERE dataset = 'ages')"
    ).rows()
    assert f"target: a number, mean {mean:.3g}, SD {deviation:.3g})" in page
    assert "in 2 folds, stratified by the target's value." in page
    assert "OAS shrinkage, then the log-variance under up to 6 SPoC filters and ridge regression" in page
    assert "Dähne et al. (2014)" in page
    assert "Mean squared error" in page
    assert page.count("It was not split, and no model was fitted on it.") == 1
    assert page.count("To be tested on another dataset") == 1
    assert "tested on ages" not in page
    assert "None" not in page.split(">Methods</h2>")[1].split("</article>")[0]
