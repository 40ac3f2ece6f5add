"""Read a study's conditions from the store: the cells that differ only in their seeds."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import polars as pl

from eegframe.measures.registry import MEASURES
from eegframe.spec.advice import AdviceSettings
from eegframe.spec.axes import ALL, AXES, CONDITION_AXES, FULL, SUBSAMPLING, Cell
from eegframe.spec.targets import LEVELS, METRICS, Metric, metric_for
from eegframe.sql.snapshot import Snapshot
from eegframe.statistics.estimation.chance_levels import chance_levels
from eegframe.statistics.estimation.jackknife import SCORES, Jackknifed, jackknife
from eegframe.statistics.estimation.predictions import numbered_segments, read_predictions
from eegframe.statistics.estimation.uncertainty import Repeat

_CELLS = """
    SELECT
        cell.* REPLACE (declared_rate AS learning_rate), model.size, model.sha256, dataset.reference, dataset.kind,
        dataset.within_participant AND dataset = test_dataset AS within_participant,
        if(dataset = test_dataset, dataset.n_folds, 1) AS n_folds,
        coalesce(test_channels < declared.n_channels, false) AS lacks_channels,
        (model.sfreq, model.highpass, model.lowpass, model.notch)::TEXT AS preprocessing, status = 'done' AS done
    FROM cells AS cell JOIN models AS model USING (study, model) JOIN datasets AS dataset USING (study, dataset)
    LEFT JOIN (SELECT study, dataset, montage AS test_montage, n_channels FROM montages) AS declared
        USING (study, dataset, test_montage)
    WHERE study = $study AND evaluation IS NOT NULL AND status <> 'skipped'
"""
_SCORES = """
    SELECT DISTINCT task_id, list_position($scores, level || ' ' || metric) - 1 AS score, value
    FROM scores WHERE study = $study AND value IS NOT NULL AND list_contains($scores, level || ' ' || metric)
"""
_TEST_SIZES = """
    SELECT dataset, split_seed, count(*), count(DISTINCT recording), count(DISTINCT participant)
    FROM splits JOIN segments USING (study, dataset, segment_id) WHERE study = $study AND part = 'test' GROUP BY ALL
"""
_HOLD_OUTS = """
    SELECT
        dataset, split_seed, list(DISTINCT participant) FILTER (part = 'train'),
        count(DISTINCT if(within_participant, segment_id, participant))
            / count(DISTINCT if(within_participant, segment_id, participant)) FILTER (part = 'train')
    FROM splits JOIN segments USING (study, dataset, segment_id) JOIN datasets USING (study, dataset)
    WHERE study = $study AND coalesce(n_folds, 1) = 1 GROUP BY ALL
"""


@dataclass(frozen=True, eq=False)
class Condition:
    """The cells of one grid that agree in every axis but the seeds. A tuned learning rate is None."""

    cell: Cell
    repeats: list[Repeat]
    study: str
    condition_id: str
    architecture: str
    size: str | None
    weights: str
    sha256: str | None
    preprocessing: str
    simulated: bool
    seen_in_pretraining: bool
    within_participant: bool
    reference: str
    train_channels: int
    test_channels: int
    lacks_channels: bool
    """Its test dataset lacks some channels of its montage."""
    partial: bool
    """Some cell of its grid, dataset and model is not done."""
    n: float
    m: float
    """The mean number of training segments from each of `n` participants."""
    overhead: float
    """All the participants that a split takes, over those that one fit may train on; within participants, segments."""
    settings: Mapping[str, object]
    """The keys of its grid that are not axes, but change its scores."""
    chances: np.ndarray
    """(n_scores,). What guessing scores, for each of SCORES."""
    level: str
    metric: str
    """With `level`, the score that the advice reports for it."""
    unfinished: Sequence[Repeat] = ()
    """The repeats that are planned, but have no scores yet."""

    @property
    def score(self) -> int:
        """The index of its score in SCORES."""
        return SCORES.index((self.level, self.metric))

    @property
    def chance(self) -> float:
        return float(self.chances[self.score])

    @property
    def scale(self) -> Metric:
        """Its metric's range and direction."""
        return METRICS[self.metric]

    def lead(self, score: float) -> float:
        """Return how much better than chance a score is. Higher is better, whatever the metric."""
        return self.scale.direction * (score - self.chance)

    def beats_chance(self, low: float, high: float) -> bool:
        """Whether all of an interval is better than chance."""
        return bool(self.lead(low) > 0 and self.lead(high) > 0)

    @property
    def datasets(self) -> tuple[str, str]:
        return self.cell.dataset, self.cell.test_dataset

    @property
    def is_transfer(self) -> bool:
        return self.cell.test_dataset != self.cell.dataset

    @property
    def n_distinct(self) -> int:
        """The number of repeats. Seeds that lead to the same task count once."""
        return len({repeat.task_id for repeat in self.repeats})

    @property
    def has_full_cap(self) -> bool:
        return self.cell.train_montage == self.cell.test_montage == FULL and not self.lacks_channels

    @property
    def trains(self) -> bool:
        return MEASURES[self.cell.measure].for_architecture(self.architecture).TRAINS

    @property
    def ignores_seed(self) -> bool:
        """Whether every seed gives the same result, as for a probe fitted on the whole training set."""
        tasks = {(repeat.split_seed, repeat.task_id) for repeat in (*self.repeats, *self.unfinished)}
        draws = any(getattr(self.cell, name) != AXES[name].neutral for name in SUBSAMPLING)
        return not (self.trains or draws) and len(tasks) == len(dict(tasks))  # a user's pipeline may be random

    def at(self, score: int) -> Condition:
        """Return a copy whose level and metric are those of SCORES[score]."""
        return replace(self, level=SCORES[score][0], metric=SCORES[score][1])

    def without(self, axes: Sequence[str]) -> tuple[object, ...]:
        """Return its cell without these axes: a key to group the conditions that differ only in them.

        Conditions that are each tested within their own dataset do not differ in `test_dataset`.
        """
        cell = self.cell if self.is_transfer else self.cell._replace(test_dataset="")
        return tuple(value for name, value in zip(Cell._fields, cell, strict=True) if name not in axes)


def load_conditions(snapshot: Snapshot, study: str, settings: AdviceSettings) -> list[Condition]:
    """Return every planned condition, in the order of their axes."""
    parameters = {"study": study}
    keys = ["grid", *CONDITION_AXES]
    cells, done = snapshot.sql(_CELLS, parameters), pl.col("done")
    if cells.is_empty():
        return []
    cells = cells.with_columns(partial=~done.all().over("grid", "dataset", "model"))
    # Within participants, a repeat that has any result consists of the participants who are done.
    cells = cells.filter(done == done.any().over("condition_id", "split_seed", "seed"))
    segments = numbered_segments(snapshot, study)
    everyone = pl.concat(own.drop("label") for (train, test), own in segments.items() if train == test)
    people = everyone.select("dataset", "participant", "person").unique()
    tasks = cells["task_id"].unique().sort()
    cells = cells.with_columns(task=pl.col("task_id").rank("dense") - 1)
    cells = cells.join(people, on=["dataset", "participant"], how="left")
    values = _values(snapshot, study, tasks)
    test_sizes = {row[:2]: np.repeat(row[2:], len(METRICS)) for row in snapshot.rows(_TEST_SIZES, parameters)}

    numbers = {(dataset, name): person for dataset, name, person in people.iter_rows()}
    hold_outs = {
        (dataset, split_seed): (np.array([numbers[dataset, name] for name in pool]), overhead)
        for dataset, split_seed, pool, overhead in snapshot.rows(_HOLD_OUTS, parameters)
    }

    chances = {}
    measured: dict[tuple[str, str], dict[str, Jackknifed]] = {}
    for (train, test, within), own in cells.group_by("dataset", "test_dataset", "within_participant"):
        chances[train, test] = chance_levels(segments[train, test], within)
        across = [] if within else own.filter(done)["task_id"].unique().sort().to_list()
        predicted = read_predictions(snapshot, across, segments[train, test])
        measured[train, test] = {task: jackknife(each) for task, each in predicted}

    # Over folds, "all" participants is a rounded mean, which would distort the segments per participant.
    mean_m = everyone.group_by("dataset").agg(mean_m=pl.len() / pl.col("participant").n_unique())
    is_rounded = (pl.col("n_participants") == ALL) & (pl.col("n_folds") > 1) & ~pl.col("within_participant")
    m = pl.when(is_rounded).then("mean_m").otherwise(pl.col("n_train_segments") / pl.col("n_train_participants"))
    cells = cells.join(mean_m, on="dataset").with_columns(m=pl.col("n_segments").replace(ALL, None).fill_null(m))

    facts = [each.name for each in fields(Condition) if each.name in cells.columns and each.name != "m"]
    by_seeds = cells.sort(*keys, "split_seed", "seed", "person").group_by(
        *keys, "split_seed", "seed", maintain_order=True
    )
    repeats = by_seeds.agg(
        pl.col(*facts, "measure", "done", "n_folds", "kind").first(),
        pl.col("task_id").str.join(" "),
        "task",
        "person",
        n=pl.col("n_train_participants").mean(),
        m=pl.col("m").mean(),
    )
    members = defaultdict(list)
    for row in repeats.iter_rows(named=True):
        names, (task, *_) = (row["task_id"], row["split_seed"], row["seed"]), row["task"]
        train, test, pool = row["dataset"], row["test_dataset"], None
        if train != test:
            pool, row["overhead"] = segments[train, train]["person"].unique().to_numpy(), 1
        elif (train, row["split_seed"]) in hold_outs:
            pool, row["overhead"] = hold_outs[train, row["split_seed"]]
        else:
            row["overhead"] = 1 + 1 / (row["n_folds"] - 1)
        if not row["done"]:
            repeat = Repeat(*names, *np.empty((6, 0)))
        elif row["within_participant"]:
            n_units = test_sizes[train, row["split_seed"]]
            repeat = Repeat.of_own_scores(*names, n_units, np.array(row["person"]), values[row["task"]].T)
        else:
            found = measured[train, test][row["task_id"]]
            pool = found.participants if pool is None else pool
            trained_on = None if train == test else train
            repeat = Repeat(*names, values[task], **found._asdict(), pool=pool, trained_on=trained_on)
        members[row["condition_id"]].append((row, repeat))

    conditions = []
    for planned in members.values():
        finished = [repeat for row, repeat in planned if row["done"]]
        rows = [row for row, _ in planned if row["done"] or not finished]
        cell = Cell(**{name: rows[0][name] for name in (*keys, "measure")})
        exists = ~np.isnan(sum((repeat.values for repeat in finished), np.zeros(len(SCORES))))
        levels, metric = LEVELS[: LEVELS.index(settings.level) + 1], metric_for(rows[0]["kind"], settings.metric)
        conditions.append(
            Condition(
                cell,
                finished,
                **{name: rows[0][name] for name in facts},
                n=sum(row["n"] for row in rows) / len(rows),
                m=sum(row["m"] for row in rows) / len(rows),
                overhead=rows[0]["overhead"],
                settings=_settings(snapshot.spec(study)["grids"][cell.grid], cell, rows[0]["architecture"]),
                chances=chances[cell.dataset, cell.test_dataset],
                level=next((at for at in levels[::-1] if exists[SCORES.index((at, metric))]), levels[0]),
                metric=metric,
                unfinished=[repeat for row, repeat in planned if not row["done"]],
            )
        )
    return conditions


def _settings(grid: Mapping[str, Any], cell: Cell, architecture: str) -> dict[str, object]:
    """Return the keys that bear on this cell. A grid without `measure` has others too."""
    measure = MEASURES[cell.measure].for_architecture(architecture)
    used = {"measure": False, "draw": cell.n_participants or cell.n_segments, "training": measure.TRAINS}
    own = measure.GRID.model_fields.keys() - AXES.keys()
    return {key: value for key, value in grid.items() if key in own and used.get(key, True)}


def _values(snapshot: Snapshot, study: str, tasks: pl.Series) -> np.ndarray:
    """Return the stored scores (n_tasks, n_scores)."""
    scores = snapshot.sql(_SCORES, {"study": study, "scores": [" ".join(score) for score in SCORES]})
    scores = scores.join(tasks.to_frame().with_row_index("task"), on="task_id")
    values = np.full((len(tasks), len(SCORES)), np.nan)
    values[scores["task"].to_numpy(), scores["score"].to_numpy()] = scores["value"].to_numpy()
    return values
