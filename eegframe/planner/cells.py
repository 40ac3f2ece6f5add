"""The cells of `probe` and `train` grids: a fit for each training condition, a score for each way to test it."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import polars as pl

from eegframe.identity import digest, digest_bytes
from eegframe.planner.derivations import Derivation
from eegframe.planner.fits import NetworkFits, Planned, ProbeFits
from eegframe.planner.inputs import Inputs
from eegframe.planner.selections import Draw, Sides
from eegframe.planner.tasks import task_id
from eegframe.spec.grids import ALL, ProbeGrid, TrainGrid, Tuning

DEFAULT_RATE = 1e-3
SCORE_BYTES = 40  # for each test segment


def combinations(axes: dict[str, list[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))


def cell_id(*parts: object) -> str:
    return digest_bytes(repr(parts).encode())


class Cells:
    """The cells of one grid for one dataset and model: how many are possible, and why the others are not."""

    def __init__(self, study: str, name: str, measure: str, inputs: Inputs) -> None:
        self.inputs, self.table, self.dataset = inputs, inputs.table, inputs.dataset
        self.names = {"grid": name, "measure": measure, "dataset": self.dataset.name, "model": inputs.name}
        self.prefix = digest(study, self.names)
        self.n_possible = 0
        self.reasons: dict[str, None] = {}

    def skip(self, use: dict[str, Any], reason: str) -> None:
        self.reasons[reason] = None
        self.table.skip(use, reason)


class ScoredCells(Cells):
    """Plans a `probe` or `train` grid for one dataset and model."""

    def __init__(self, study: str, name: str, grid: ProbeGrid | TrainGrid, inputs: Inputs) -> None:
        super().__init__(study, name, grid.measure, inputs)
        self.grid = grid
        self.fits = ProbeFits(grid, inputs) if isinstance(grid, ProbeGrid) else NetworkFits(grid, inputs)
        self.scoring = self.table.define({"levels": self._levels(), "classes": self.dataset.cohort.classes})

    def _levels(self) -> list[str]:
        """The levels above the segment within which the label is constant."""
        segments = self.dataset.cohort.segments
        is_constant = pl.col("class_index").n_unique() == 1
        levels = ("recording", "participant")
        return [level for level in levels if segments.select(is_constant.over(level).all()).item()]

    def _own_axes(self) -> dict[str, list[Any]]:
        grid = self.grid
        if isinstance(grid, ProbeGrid):
            return {"pooling": grid.pooling or [self.inputs.default_pooling]}
        rates = grid.learning_rate or [self.inputs.section.learning_rate or DEFAULT_RATE]
        return {"augmentation": grid.augmentation, "learning_rate": [None] if isinstance(rates, Tuning) else rates}

    def plan(self) -> None:
        grid, expand = self.grid, self.dataset.deriver.expand
        test_montages = expand(grid.test_montage) if grid.test_montage else None
        drawn = ("n_participants", "n_segments", "sampling", "control", "split_seed", "seed")
        samples = [
            (axes, Draw(**{axis: axes[axis] for axis in drawn if axis != "split_seed"}, nested=grid.draw == "nested"))
            for axes in combinations({axis: getattr(grid, axis) for axis in drawn})
        ]
        given: dict[str, list[Any]] = {"train_montage": expand(grid.train_montage), "missing": grid.missing}
        for condition in combinations(given | self._own_axes()):
            tests = [
                ({"test_montage": montage, "evaluation": evaluation}, self._test_derivation(condition, montage))
                for montage, evaluation in product(test_montages or [condition["train_montage"]], grid.evaluation)
            ]
            for axes, draw in samples:
                self._plan_fit(self.names | condition | axes, draw, tests)

    def _test_derivation(self, condition: dict[str, Any], montage: str) -> Derivation | str:
        """What the model is tested under, or why it cannot be."""
        inputs = self.inputs
        if isinstance(train := inputs.derive(condition["train_montage"], condition["missing"]), str):
            return train
        if isinstance(test := inputs.derive(montage, condition["missing"]), str):
            return test
        if isinstance(self.grid, ProbeGrid):
            return inputs.pooling_refusal(condition["pooling"], train, test) or test
        if not inputs.traits.trainable:
            return f"{inputs.model.architecture} has no weights to train; use it under `measure: probe`"
        return inputs.width_refusal(train, test) or test

    def _plan_fit(self, axes: dict[str, Any], draw: Draw, tests: list[tuple[dict[str, str], Derivation | str]]) -> None:
        units = self.dataset.selector.units
        condition = cell_id(self.prefix, *axes.values())
        cells = []
        for tested, derivation in tests:
            use = {**axes, **tested, "stage": "score", "cell_id": cell_id(condition, *tested.values())}
            if units != [None] and draw.n_participants != ALL:
                self.skip(use, "the split fits one model per participant, so n_participants does not apply")
            elif isinstance(derivation, str):
                self.skip(use, derivation)
            else:
                cells.append((use, derivation))
        for unit, participant in enumerate(units if cells else ()):
            sides = self.dataset.selector.sides(axes["split_seed"], unit, draw)
            fit = sides if isinstance(sides, str) else self._fit(axes, sides, unit)
            if isinstance(fit, str):
                for use, _ in cells:
                    self.skip(use | {"participant": participant}, fit)
                continue
            assert isinstance(sides, Sides)
            self._note_pitfalls(sides)
            seen = {
                "participant": participant,
                "train_selection": sides.train.identity,
                "n_train_participants": sides.train.n_participants,
                "n_train_segments": len(sides.train.rows),
            }
            self.table.uses.append({**axes, **seen, "stage": "fit", "task_id": fit.identity})
            for use, derivation in cells:
                identity = self._score(fit, sides, use, derivation, unit)
                self.table.uses.append({**use, **seen, "task_id": identity, "fit_id": fit.identity})
            self.n_possible += len(cells)

    def _note_pitfalls(self, sides: Sides) -> None:
        grid, inputs, name = self.grid, self.inputs, self.names["grid"]
        if sides.test.n_classes == 1 and "held_out" in grid.evaluation:
            self.table.note(f"{self.dataset.name}: a test part has one label, so its AUROC is null")
        if isinstance(grid, ProbeGrid):
            whole = grid.n_participants == grid.n_segments == [ALL] and grid.control == ["none"]
            if whole and len(grid.seed) > 1:
                self.table.note(
                    f"grid {name}: with nothing to draw, every seed gives the same probe; vary `split_seed`"
                )
        elif inputs.model.path and not (grid.learning_rate or inputs.section.learning_rate):
            self.table.note(
                f"grid {name}: {inputs.name} is fine-tuned at {DEFAULT_RATE:g}, which can undo its pre-training; "
                "set or tune `learning_rate`"
            )

    def _fit(self, axes: dict[str, Any], sides: Sides, unit: int) -> Planned | str:
        derivation = self.inputs.derive(axes["train_montage"], axes["missing"])
        assert isinstance(derivation, Derivation)
        if isinstance(self.fits, ProbeFits):
            return self.fits.plan(derivation, axes["pooling"], sides, unit)
        rate = axes["learning_rate"]
        if isinstance(tuning := self.fits.grid.learning_rate, Tuning):
            rate = self.fits.tuning(tuning, axes["split_seed"], unit, self.names)
        if isinstance(rate, str):
            return rate
        return self.fits.plan(derivation, sides, axes["seed"], axes["augmentation"], rate)

    def _score(self, fit: Planned, sides: Sides, use: dict[str, Any], derivation: Derivation, unit: int) -> str:
        inputs = self.inputs
        tested = sides.test if use["evaluation"] == "held_out" else self.dataset.selector.unshuffled(sides.train)
        settings = {"fit": fit.identity, "dataset": self.dataset.name, "test": tested.identity, "scoring": self.scoring}
        if isinstance(self.fits, ProbeFits):
            source, runner = inputs.embeddings(derivation, use["pooling"]), "score_probe"
            batch, seconds = self.fits.batch(source, unit), 1e-10 * source.n_values
        else:
            source, runner = inputs.signal, "score_small" if inputs.traits.stackable else "score_network"
            settings |= {"model": inputs.definition, "derivation": derivation.identity}
            batch, seconds = fit.identity, inputs.seconds(derivation)
        content, parents = source.parents(tested)
        identity = task_id("score", fit.identity, derivation.identity, content, tested.content, self.scoring)
        settings["source"] = source.definition
        n = len(tested.rows)
        self.table.add(
            identity,
            runner,
            settings,
            batch=batch,
            parents=[[fit.place], parents],
            cost=0.002 + n * seconds,
            n_bytes=n * SCORE_BYTES,
        )
        return identity
