"""The report: one HTML file that needs no network."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import jinja2
import vl_convert

from eegframe.errors import InputError
from eegframe.report import methods
from eegframe.report.catalog import FIGURES
from eegframe.report.export import check_formats, export, file_stem
from eegframe.report.figures import drawing
from eegframe.report.queries import query_text
from eegframe.report.results import StudyResults
from eegframe.report.style import CONFIG
from eegframe.report.tables import TABLES, tabulate
from eegframe.report.views import Figure, View, varying, views
from eegframe.report.wording import heading, spell
from eegframe.store.files import writing_to
from eegframe.store.store import Store

SECTIONS = {
    "Scores": ("within_montage", "score_by_pooling", "published", "controls", "paired_comparisons", "score_intervals"),
    "Fewer electrodes": (
        "fewest_channels",
        "montage_transfer",
        "score_by_channels",
        "montage_loss",
        "remedies",
        "region_loss",
    ),
    "Embeddings": (
        *("cosine_by_channels", "cka_by_channels", "roi_cosine_by_channels", "wasserstein_by_channels"),
        "stability_against_loss",
    ),
    "More data": (
        *("recruitment_advice", "recommended_sizes", "scaling_curve", "scaling_heatmap", "scaling_fit"),
        *("scaling_backtest", "participants_by_channels", "sampling_effect"),
    ),
    "Training": (
        *("augmentation_effect", "pretraining_effect", "spearman", "preprocessing_effect", "training_curves"),
        "tuned_rates",
    ),
    "Data": ("cohorts", "montage_maps", "region_map", "intake_audit", "missing_cells"),
}


def write_report(store: Store, study: str | None = None, formats: Sequence[str] = ()) -> Path:
    """Write `report.html` for one study or for all, and each figure under `figures/` in each of `formats`."""
    check_formats(formats)
    studies = [plan.study for plan in store.plans(study)]
    with ThreadPoolExecutor(1) as background, writing_to(store.root):
        vega = background.submit(vl_convert.javascript_bundle)
        charts: list[dict[str, Any]] = []
        articles = [_article(StudyResults(store.snapshot(name), name), charts, formats) for name in studies]
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("eegframe.report"), autoescape=True, undefined=jinja2.StrictUndefined
        )
        templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
        page = templates.get_template("page.html").render(
            articles=articles,
            content={"config": CONFIG, "charts": charts},
            vega=vega.result(),
            written=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        )
        store.make_folders()
        store.write_text(store.root / "report.html", page)
    return store.root / "report.html"


def _article(results: StudyResults, charts: list[dict[str, Any]], formats: Sequence[str]) -> dict[str, Any]:
    """Return one study's part of the page, and add its figures to `charts`."""
    results.hold("mean_scores", "mean_similarities")
    folder = results.snapshot.store.root / "figures" / file_stem(results.study)

    def item(name: str) -> dict[str, Any] | None:
        shown = {"about": FIGURES.get(name) or TABLES[name], "sql": query_text(name)}
        try:
            rows = results.rows(name)
        except InputError as error:  # an ambiguous pairing costs its own figure, not the report
            return shown | {"problem": str(error)}
        if name in TABLES:
            return shown | {"table": tabulate(TABLES[name], rows), "marks": results.marks(rows)} if rows else None
        if not (found := views(FIGURES[name], results)):
            return None
        export(FIGURES[name], found, folder, formats)
        charts.append(_chart(FIGURES[name], found))
        return shown | {"chart": len(charts) - 1}

    sections = {title: [found for name in names if (found := item(name))] for title, names in SECTIONS.items()}
    return {
        "study": results.study,
        "marks": results.marks(results.rows("progress")),
        "findings": results.rows("key_findings"),
        "sections": {title: items for title, items in sections.items() if items},
        "methods": methods.paragraphs(results),
        "notes": [note for (note,) in results.snapshot.rows("SELECT note FROM notes")],
        "references": methods.references(results),
    }


def _chart(figure: Figure, found: list[View]) -> dict[str, Any]:
    """Return what the page's script needs to offer every view. Each drawing is stored once, and rows as columns."""
    axes = varying(found)
    layouts = {layout: index for index, layout in enumerate(dict.fromkeys(view.layout for view in found))}
    return {
        "name": figure.name,
        "filters": [heading(axis) for axis in axes],
        "drawings": [drawing(figure, layout) for layout in layouts],
        "views": [
            {
                "choices": [spell(axis, view.condition[axis]) for axis in axes],
                "drawing": layouts[view.layout],
                "title": view.title,
                "columns": {
                    column: [_rounded(row.get(column)) for row in view.rows]
                    for column in dict.fromkeys(column for row in view.rows for column in row)
                },
            }
            for view in found
        ],
    }


def _rounded(value: Any) -> Any:
    return float(f"{value:.6g}") if isinstance(value, float) else value
