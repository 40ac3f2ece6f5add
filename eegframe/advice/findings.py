"""The few sentences that sum up a study, each with its caveats and the query that shows it."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from scipy.special import stdtr

from eegframe.advice.recruitment import SIZES, UNDECIDED
from eegframe.advice.schema import AXES, Row
from eegframe.advice.uncertainty import holm
from eegframe.advice.wording import caveats, literal, ranged, score_name, select, subject
from eegframe.errors import counted, listing
from eegframe.spec.advice import AdviceSettings

MONTAGES = ("train_montage", "test_montage")
_MODES = {"retrained": "retrained on each montage", "transferred": "trained on the full cap and not retrained"}


class Findings:
    """Most important first: reasons for doubt, then the two decisions, then the scores and the controls.

    Each topic speaks once for each dataset, of the condition that scores highest. Random weights lead only where
    there are no others.
    """

    def __init__(self, study: str, table: Callable[[str], list[Row]], settings: AdviceSettings) -> None:
        self.study, self.table, self.settings = study, table, settings
        self.scores = [row for row in table("intervals") if row["is_chosen"]]

    def ranked(self, n_unfinished: int, n_cells: int) -> list[Row]:
        partial = f"The run is partial: {n_unfinished:,} of {n_cells:,} cells are not done."
        rows: list[Row] = []
        if n_unfinished:
            sql = select("cells", "grid, status, count(DISTINCT cell_id) AS cells", {"study": self.study})
            finding = f"{partial} What follows may change."
            rows.append({"topic": "partial", "finding": finding, "sql": f"{sql}\nGROUP BY ALL ORDER BY ALL"})
        topics = (
            *(self._leak, self._ambiguity, self._recruitment, self._montage, self._region),
            *(self._score, self._weights, self._augmentation, self._shuffled, self._stability),
        )
        for topic in topics:
            for row, finding, sql in topic():
                own = caveats(row)
                caveat = " ".join([*own, "The run is partial."] if n_unfinished else own)
                text = {"finding": finding, "caveats": own, "caveat": caveat or None}
                rows.append({"topic": topic.__name__.lstrip("_"), **text, "sql": sql})
        return [row | {"study": self.study, "rank": rank} for rank, row in enumerate(rows, start=1)]

    def subject(self, row: Row, spanned: Sequence[str] = ()) -> str:
        """Name the row by the axes that tell it from the other conditions of its model and dataset."""
        peers = _where(self.scores, dataset=row["dataset"], model=row["model"], grid=row["grid"])
        usual = {"control": "none", "evaluation": "held_out"}
        axes = [a for a in AXES if a not in spanned and len({peer[a] for peer in peers}) > 1]
        return subject(row, (axis for axis in axes if row[axis] != usual.get(axis)))

    def _controls(self) -> Iterator[tuple[list[Row], list[Row]]]:
        """Yield each dataset's shuffled-label conditions, and those of them that beat chance."""
        for rows in _by_dataset(_where(self.scores, control="shuffled_labels", evaluation="held_out")):
            # One shuffle can agree with the true labels by luck, and only other seeds show how much.
            df = np.array([min(row["n_test_participants"], row["n_seeds"]) - 1 for row in rows])
            p_values = holm(stdtr(df, [(row["chance"] - row["mean"]) / row["standard_error"] for row in rows]).tolist())
            yield rows, [row for row, p in zip(rows, p_values, strict=True) if p < (1 - self.settings.confidence) / 2]

    def _leak(self) -> Iterator[tuple[Row, str, str]]:
        for _, failed in self._controls():
            if failed:
                row = max(failed, key=lambda row: row["mean"])
                finding = (
                    f"A control failed: with shuffled labels, {self.subject(row, ['control'])} scores "
                    f"{_mean(row)}, where chance is "
                    f"{row['chance']:.3f}. Look for a leak before trusting the rest."
                )
                yield row, finding, _interval_query(row)

    def _shuffled(self) -> Iterator[tuple[Row, str, str]]:
        for rows, failed in self._controls():
            if not failed:
                row = max(rows, key=lambda row: row["mean"])
                highest = f"{_mean(row)}, for {self.subject(row, ['control'])}"
                finding = f"With shuffled labels no score is shown to beat chance. The highest is {highest}."
                if row["low"] > row["chance"]:
                    finding = (
                        f"The shuffled-label control is inconclusive. It reaches {highest}, but luck can do that "
                        f"with {counted(row['n_seeds'], 'seed')} and {counted(len(rows), 'condition')}."
                    )
                if row["n_seeds"] < 3:
                    finding += " To tell a leak from luck, give the control more seeds."
                yield row | {"control": "none"}, finding, _interval_query(row)

    def _ambiguity(self) -> Iterator[tuple[Row, str, str]]:
        for table in ("comparisons", "montage_costs"):
            if rows := [row for row in self.table(table) if row.get("problem")]:
                finding = (
                    f"{len(rows)} of the pairs in {table} cannot be compared. For {self.subject(rows[0])}, "
                    f"{rows[0]['problem']}. Choose one with `eegframe compare`."
                )
                sql = f"SELECT *\nFROM {table}\nWHERE study = {literal(self.study)} AND problem IS NOT NULL"
                yield rows[0], finding, sql

    def _recruitment(self) -> Iterator[tuple[Row, str, str]]:
        for row in leading_scalings(self.table("recruitment")):
            opening = f"For {self.subject(row, SIZES)}, by {score_name(row)}"
            finding = f"{opening}: {row['answer'][0].lower()}{row['answer'][1:]}"
            if "backtest_error" in row:
                finding += f" Fitted without its largest cells, the curve misses them by {row['backtest_error']:.3f}."
            gains = ", ".join(f"{g}, {g}_low, {g}_high" for g in ("participants_gain", "segments_gain"))
            yield row, finding, select("recruitment", f"verdict, {gains}, backtest_error", row, SIZES)
            for design in _where(self.table("recommendations"), **{key: row[key] for key in ("grid", *AXES)}):
                if design["status"] not in UNDECIDED:
                    columns = "status, n, n_low, n_high, m, m_low, m_high, cost, score, score_low, score_high"
                    finding = f"{design['answer']} This is the {score_name(row)} of {self.subject(row, SIZES)}."
                    yield row, finding, select("recommendations", columns, design, SIZES, ["goal"])

    def _montage(self) -> Iterator[tuple[Row, str, str]]:
        declared = {row["dataset"] for row in self.table("montage_costs") if not row["dropped_region"]}
        for mode, how in _MODES.items():
            rows = (row for row in _where(self.table("smallest_montage"), mode=mode) if row["dataset"] in declared)
            for row in _leading(rows, "full_score"):
                margin = f"{row['margin']:g} {score_name(row)} of the full cap's {row['full_score']:.3f}"
                if not row["full_above_chance"]:
                    answer = (
                        f"the full cap ({row['full_score']:.3f}) is not shown to beat chance, so no montage is advised"
                    )
                elif row["montage"] == "full":
                    answer = (
                        f"keep all {row['full_channels']} channels: no smaller montage is shown to stay within {margin}"
                    )
                else:
                    answer = (
                        f"{row['montage']}, with {row['n_channels']} of {row['full_channels']} channels, is the "
                        f"smallest montage shown to stay within {margin}; it {_change(row)}"
                    )
                finding = f"For {self.subject(row, MONTAGES)}, {how}: {answer}."
                if row["undecided"] and row["full_above_chance"]:
                    finding += f" There is too little data to rule {row['undecided']} in or out."
                columns = "montage, n_channels, full_score, score, loss, low, high, loss_bound, within_margin"
                yield row, finding, select("montage_costs", columns, row, MONTAGES, ["mode"]) + "\nORDER BY n_channels"

    def _region(self) -> Iterator[tuple[Row, str, str]]:
        costliest = _where(self.table("region_costs"), rank=1)
        # Retraining shows what a region holds; transfer only what this fit leaned on.
        retrained = {row["dataset"] for row in costliest if row["mode"] == "retrained"}
        rows = (row for row in costliest if row["mode"] == "retrained" or row["dataset"] not in retrained)
        for row in _leading(rows, "full_score"):
            cost = f"{_loss(row)} {score_name(row)}"
            answer = (
                f"losing the {row['region']} region costs most: {cost}"
                if row["significant"] and row["loss"] > 0
                else f"no region is shown to matter; losing {row['region']} costs most, {cost}"
            )
            sql = select("region_costs", "region, loss, low, high, p_holm", row, MONTAGES, ["mode", "montage_family"])
            yield row, f"For {self.subject(row, MONTAGES)}, {_MODES[row['mode']]}: {answer}.", f"{sql}\nORDER BY rank"

    def _score(self) -> Iterator[tuple[Row, str, str]]:
        # Each model speaks with the most that it was given: a smaller cap or draw that scores higher was lucky.
        most: dict[tuple[str, str], tuple[float, ...]] = {}
        for row in _real(self.scores):
            most[row["dataset"], row["model"]] = max(most.get((row["dataset"], row["model"]), ()), _given(row))
        fullest = [row for row in _real(self.scores) if _given(row) == most[row["dataset"], row["model"]]]
        for row in _leading(fullest, "mean"):
            finding = (
                f"The score of {self.subject(row)} is {_mean(row)}, where chance is {row['chance']:.3f}, over "
                f"{counted(row['n_test_participants'], 'test participant')} and {counted(row['n_seeds'], 'seed')}."
            )
            peers = (peer for peer in _where(fullest, dataset=row["dataset"]) if _trained(peer) == _trained(row))
            rivals = {peer["task_id"] for peer in peers}
            if len(rivals) > 1:
                finding += f" It is the best of {len(rivals):,} conditions, which flatters it."
            yield row, finding, _interval_query(row)

    def _weights(self) -> Iterator[tuple[Row, str, str]]:
        rows = (row for row in _where(self.table("comparisons"), contrast="weights") if "difference" in row)
        for row in _leading(rows, "score"):
            verb = "is not shown to differ from"
            if row["significant"]:
                verb = "beats" if row["difference"] > 0 else "does worse than"
            finding = (
                f"The score of {self.subject(row)} {verb} that of {row['baseline']}, the same network from random "
                f"weights: {ranged(row['difference'], row['low'], row['high'], signed=True)} {score_name(row)}, "
                f"corrected p = {row['p_holm']:.2g}."
            )
            columns = "score, baseline_score, difference, low, high, p_holm"
            yield row, finding, select("comparisons", columns, row, also=["contrast", "baseline"])

    def _augmentation(self) -> Iterator[tuple[Row, str, str]]:
        tested = (row for row in _where(self.table("comparisons"), contrast="augmentation") if "difference" in row)
        for row in _leading(tested, "score"):
            rows = _where(
                self.table("comparisons"), contrast="augmentation", dataset=row["dataset"], model=row["model"]
            )
            helps, hurts = (
                [r["value"] for r in rows if r.get("significant") and s * r["difference"] > 0] for s in (1, -1)
            )
            counts = (f"{len(found)} ({listing(sorted(set(found)))})" if found else "none" for found in (helps, hurts))
            finding = "Augmenting {} is shown to help in {} and to hurt in {} of {} paired conditions.".format(
                subject(row, ()), *counts, len(rows)
            )
            spanned = [axis for axis in ("grid", *AXES) if axis not in ("dataset", "model")]
            columns = "augmentation, n, m, difference, low, high, p_holm"
            yield row, finding, select("comparisons", columns, row, spanned, ["contrast"])

    def _stability(self) -> Iterator[tuple[Row, str, str]]:
        cosines = _where(self.table("stability"), similarity_metric="cosine", mode="transferred")
        fewest = {rows[0]["dataset"]: min(row["n_channels"] for row in rows) for rows in _by_dataset(cosines)}
        for row in _leading((row for row in cosines if row["n_channels"] == fewest[row["dataset"]]), "full_score"):
            finding = (
                f"Under {row['montage']}, the embeddings of {self.subject(row, MONTAGES)} keep a cosine of "
                f"{row['similarity']:.3f} with the full cap's, and a probe fitted on the full cap "
                f"{_change(row)} {score_name(row)}."
            )
            columns = "montage, n_channels, similarity, loss, low, high"
            yield row, finding, select("stability", columns, row, MONTAGES, ["mode", "similarity_metric"])


def leading_scalings(recruitment: Sequence[Row]) -> list[Row]:
    """Return each dataset's row to report: one that gives an answer, if any does."""
    answered = {row["dataset"] for row in _real(recruitment) if row["verdict"] not in UNDECIDED and _trained(row)}
    rows = (row for row in recruitment if row["verdict"] not in UNDECIDED or row["dataset"] not in answered)
    return _leading(rows, "best_score")


def _mean(row: Row) -> str:
    return f"{score_name(row)} {ranged(row['mean'], row['low'], row['high'])}"


def _loss(row: Row) -> str:
    return ranged(row["loss"], row["low"], row["high"])


def _change(row: Row) -> str:
    return f"loses {_loss(row)}" if row["loss"] >= 0 else f"gains {ranged(-row['loss'], -row['high'], -row['low'])}"


def _interval_query(row: Row) -> str:
    return select("intervals", "mean, low, high, chance, n_test_participants, n_seeds", row, also=["metric", "level"])


def _where(rows: Iterable[Row], **wanted: object) -> list[Row]:
    return [row for row in rows if all(row[name] == value for name, value in wanted.items())]


def _real(rows: Iterable[Row]) -> list[Row]:
    return _where(rows, control="none", evaluation="held_out")


def _given(row: Row) -> tuple[float, ...]:
    return row["test_channels"], row["train_channels"], row["n"] * row["m"]


def _trained(row: Row) -> bool:
    return row["weights"] != "random" or row["measure"] == "train"


def _by_dataset(rows: Sequence[Row]) -> list[list[Row]]:
    return [_where(rows, dataset=dataset) for dataset in sorted({row["dataset"] for row in rows})]


def _leading(rows: Iterable[Row], score: str) -> list[Row]:
    scored = [row for row in _real(rows) if not np.isnan(row[score])]
    return [max(own, key=lambda row: (_trained(row), row[score])) for own in _by_dataset(scored)]
