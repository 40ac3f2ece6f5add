"""Whom to recruit: the design for a target or a budget, and the verdict that follows from it."""

import math
from functools import cached_property, partial

import numpy as np

from eegframe.spec.axes import SIZES
from eegframe.statistics.designs import ASSURANCE, Choices
from eegframe.statistics.rows import NO_ESTIMATE, Estimate, Row
from eegframe.statistics.scaling import Forecast, Scaling
from eegframe.statistics.sentences import amount, percent, ranged, score_name

UNDECIDED = ("too_small", "too_flat", "cannot_tell")

_VERDICTS = {
    "participants": "Recruit more participants",
    "segments": "Record more segments of each participant",
    "either": "Add participants or segments, whichever is cheaper: both help, and people are not shown to help more",
    "enough": "The pilot is large enough for the target",
    "smaller": "The budget buys no more data than the pilot has",
    "too_flat": "The pilot cannot tell whether more participants or more segments help",
    "too_small": "The grid is too small to tell whether more participants or more segments help",
}


class Verdict(Row):
    """More participants or more segments? `d`, `a`, `b` and `power` are the medians of the curve's."""

    FACTS = ("partial",)
    LACKS = SIZES

    verdict: str
    answer: str
    participants_gain: Estimate
    segments_gain: Estimate
    diversity_gain: Estimate
    d: float
    a: float
    b: float
    power: float
    backtest_error: float
    max_n: float
    max_m: float
    best_score: float
    n_cells: int
    n_test_participants: int
    n_seeds: int
    n_test: float


class Recommendation(Row):
    LACKS = SIZES

    goal: str
    goal_value: float
    status: str
    answer: str
    n: Estimate = NO_ESTIMATE
    m: Estimate = NO_ESTIMATE
    cost: Estimate = NO_ESTIMATE
    score: Estimate = NO_ESTIMATE
    n_total: float = math.nan
    chance_of_target: float = math.nan
    n_test: float = math.nan
    n_pilot: float = math.nan

    @property
    def has_design(self) -> bool:
        return not math.isnan(self.n.value)


class Recruitment:
    """The advice from one grid of sizes."""

    def __init__(self, scaling: Scaling) -> None:
        self.scaling, self.settings, self.designs = scaling, scaling.settings, scaling.designs
        self.first = scaling.first

    @property
    def _pilot_size(self) -> tuple[int, int]:
        return round(self.scaling.pilot.n), round(self.scaling.pilot.m)

    @property
    def _beats_chance(self) -> bool:
        return self.first.beats_chance(self.scaling.pilot.low, self.scaling.pilot.high)

    def _reaches(self, score: float, target: float) -> bool:
        return self.first.lead(score) >= self.first.lead(target)

    @property
    def _more_data_helps(self) -> bool:
        return self._beats_chance and any(gain.low > 0 for gain in self.scaling.gains[:2])

    @cached_property
    def _lack(self) -> str | None:
        """What the grid lacks for any advice."""
        scaling, unfinished = self.scaling, "too few of its cells are done" if self.first.partial else None
        if not scaling.has_intervals:
            return "an interval needs two different labels among the test participants, without any one of them"
        if all(np.isnan(gain.value) for gain in scaling.gains[:2]):
            return unfinished or "it needs spaced values of n_participants or n_segments, such as [4, 8, 16]"
        one_draw = not self.first.within_participant and self.first.repeats[0].folds is None
        if one_draw and max(len(c.repeats) for c in scaling.conditions) < 2:
            return unfinished or "with one seed, a lucky draw of participants looks like an effect; add seeds"
        return None

    @cached_property
    def recommendations(self) -> list[Recommendation]:
        """The design for the budget and for the target, where given."""
        rows = []
        for goal, recommend in (("budget", self._for_budget), ("target", self._for_target)):
            if (value := getattr(self.settings, goal)) is not None:
                refusal = Recommendation(self.first, goal, value, "too_small", "The grid is too small for a design.")
                rows.append(refusal if self._lack else recommend(value))
        return rows

    @cached_property
    def leading(self) -> Recommendation | None:
        """The one recommendation: for the target if the budget covers it, else for the budget."""
        usable = [row for row in self.recommendations if row.has_design]
        affordable = [row for row in usable if not row.cost.value > (self.settings.budget or math.inf) * (1 + 1e-9)]
        return next(reversed(affordable or usable or self.recommendations), None)

    @property
    def answer(self) -> str:
        """The leading recommendation, with what it means for the other goal."""
        assert self.leading
        sentences = [self.leading.answer]
        for other in (row for row in self.recommendations if row is not self.leading):
            if other.goal == "budget" and self.leading.cost.value > other.goal_value * (1 + 1e-9):
                sentences.append(f"That is more than the budget of {amount(other.goal_value)}.")
            elif other.status == "cannot_tell":
                sentences.append(
                    f"What gives an {percent(ASSURANCE)} chance takes a pilot of about {other.n_pilot:,} to tell."
                )
            elif not other.has_design:
                sentences.append(other.answer)
            elif other.goal == "budget":
                sentences.append(f"The budget of {amount(other.goal_value)} covers that.")
            else:
                sentences.append(f"An {percent(ASSURANCE)} chance would cost {amount(other.cost.value)}.")
        return " ".join(sentences)

    @cached_property
    def forecasts(self) -> list[Forecast]:
        designs = [self.leading] if self.leading and self.leading.has_design else []
        return [
            *self.scaling.forecasts,
            *(self.scaling.forecast(row.n.value, row.m.value, "recommended") for row in designs),
        ]

    def _for_budget(self, budget: float) -> Recommendation:
        designs, recommend = self.designs, partial(Recommendation, self.first, "budget", budget)
        if not self._beats_chance:
            return recommend("too_flat", "No design is recommended for the budget until a model beats chance.")
        choices = designs.best_within(self.scaling.curves, budget)
        if np.isinf(choices.n[0]):
            least = amount(float(designs.cost(designs.min_n, designs.m[0])))
            text = f"A budget of {amount(budget)} is below what the data supports: the smallest cell costs {least}."
            return recommend("beyond", text)
        left_over = choices.n[0] == designs.max_n and budget > 1.25 * designs.cost(choices.n[0], choices.m[0])
        closing = "The rest of the budget would buy more than the pilot can forecast." if left_over else ""
        if not self._more_data_helps:
            closing = f"{closing} More data is not yet shown to help, so it may gain little.".lstrip()
        opening = f"For a budget of {amount(budget)},"
        return self._design("budget", budget, choices, opening, "beyond" if left_over else None, closing)

    def _for_target(self, target: float) -> Recommendation:
        scaling, pilot = self.scaling, self.scaling.pilot
        if self._beats_chance:
            chance = scaling.forecast(*self._pilot_size).chance_of_target
            is_met = self._reaches(pilot.measured, target) and chance >= ASSURANCE
            choices = self.designs.cheapest_for(scaling.curves, target, (0, 0) if is_met else self._pilot_size)
            if is_met:
                opening = (
                    f"The target of {target:g} is already met, with a chance of {percent(chance)}: {self._pilot_text}. "
                    "To reach it in a new study,"
                )
                return self._design("target", target, choices, opening, "met")
            if np.isfinite(choices.n[0]):
                return self._design("target", target, choices, f"To reach {target:g},")
        return self._without_design(target)

    def _without_design(self, target: float) -> Recommendation:
        scaling, designs = self.scaling, self.designs
        most, n_people = scaling.forecast(designs.max_n, designs.m[-1]), scaling.spread.n_participants
        recommend = partial(Recommendation, self.first, "target", target, n_test=scaling.n_test)
        outlook = (
            f"{self._size_text(most.n, most.m)}, the most that it can forecast, would reach {score_name(self.first)} "
            f"{ranged(most.score, most.low, most.high)}"
        )
        # A model that is still at chance may rise late, so its curve cannot rule a target out.
        ends = most.low, most.high, scaling.pilot.low, scaling.pilot.high
        if self._beats_chance and not any(self._reaches(end, target) for end in ends):
            text = f"A target of {target:g} lies beyond what the pilot supports: {outlook}."
            return recommend("beyond", f"{text} Try another model, montage or task.")
        half = max(most.high - most.low, scaling.pilot.high - scaling.pilot.low) / 2
        wanted = max(abs(most.score - target), self.settings.precision)
        n_pilot = math.ceil(n_people * max((half / wanted) ** 2, 2))
        why = f"{outlook}, with a {percent(most.chance_of_target)} chance of the target"
        if not self._beats_chance:
            why = f"{self._pilot_text}, which is not shown to beat chance"
        goal = f"an {percent(ASSURANCE)} chance of {score_name(self.first)} {target:g}"
        sentences = [f"This pilot cannot tell what has {goal}: {why}."]
        if self._beats_chance and self._reaches(scaling.pilot.measured, target):
            sentences.append(f"Its own score of {scaling.pilot.measured:.3f} is good enough, but may be luck.")
        even = float(np.ceil(np.median(scaling.curves.participants_for(target, np.array([scaling.pilot.m])))))
        if self._beats_chance and scaling.pilot.n < even <= designs.max_n:
            sentences.append(f"Even odds take {self._size_text(even, round(scaling.pilot.m))}.")
        is_close = abs(most.score - target) < self.settings.precision
        could = f"narrow that to ±{self.settings.precision:.3g}" if is_close else "tell"
        sentences.append(f"A pilot of about {n_pilot:,} participants could {could}; this one tested {n_people:,}.")
        return recommend("cannot_tell", " ".join(sentences), n_pilot=n_pilot)

    def _design(
        self, goal: str, value: float, choices: Choices, opening: str, status: str | None = None, closing: str = ""
    ) -> Recommendation:
        (ns, ms), scaling, found = choices, self.scaling, np.isfinite(choices.n)
        forecast = scaling.forecast(ns[0], ms[0])
        n, m, cost = map(self._estimate, (ns, ms[found], self.designs.cost(ns, ms)))
        verb = "record" if self.first.within_participant else "recruit"
        price = f", at a cost of {amount(cost.value)}" if self.settings.has_costs else ""
        score, target = Estimate(forecast.score, forecast.low, forecast.high), self.settings.target
        chance = f"; the chance of reaching {target:g} is {percent(forecast.chance_of_target)}" if target else ""
        sentences = [
            f"{opening} {verb} {self._size_text(n.value, m.value)}{price}.",
            f"Expect {score_name(self.first)} {ranged(*score)}{chance}.",
        ]
        extrapolates = n.value > np.ceil(scaling.n.max()) or m.value > np.ceil(scaling.m.max())
        if extrapolates:
            sentences.append(f"This extrapolates from {self._size_text(*self._pilot_size)}.")
        if forecast.n_total < scaling.n_test and not self.first.within_participant:
            sentences.append(
                f"That is enough to train the model; to also show its score to ±{self.settings.precision:.3g}, test it "
                f"on {scaling.n_test:,.0f}."
            )
        status = status or ("extrapolated" if extrapolates else "within_grid")
        answer = " ".join(filter(None, [*sentences, closing]))
        numbers = n, m, cost, score, forecast.n_total, forecast.chance_of_target, scaling.n_test
        return Recommendation(self.first, goal, value, status, answer, *numbers)

    def _estimate(self, values: np.ndarray) -> Estimate:
        """Return the first value, with the interval of all of them. An end that is out of reach is NaN."""
        tails = (1 - self.settings.confidence) / 2, (1 + self.settings.confidence) / 2
        low, high = np.quantile(values, tails, method="inverted_cdf")
        return Estimate(values[0], min(low, values[0]), max(high, values[0]) if np.isfinite(high) else math.nan)

    def _size_text(self, n: float, m: float) -> str:
        if self.first.within_participant:
            return f"{float(self.designs.recorded(m)):,.0f} segments of each participant ({m:,.0f} to train on)"
        trained = "" if self.first.is_transfer else f" ({n:,.0f} to train on)"
        return f"{float(self.designs.recruited(n)):,.0f} participants{trained} with {m:,.0f} segments each"

    @property
    def _pilot_text(self) -> str:
        pilot = self.scaling.pilot
        return (
            f"the pilot's largest cell scores {score_name(self.first)} {ranged(pilot.measured, pilot.low, pilot.high)}"
        )

    @cached_property
    def summary(self) -> Verdict:
        scaling, (verdict, reason) = self.scaling, self.verdict
        sentences = [f"{_VERDICTS[verdict]}{f': {reason}' if reason else ''}."]
        changes = [
            f"{ranged(*gain, signed=True)} for twice the {what}"
            for gain, what in zip(scaling.gains, ("participants", "segments of each"), strict=False)
            if not np.isnan(gain.value)
        ]
        if changes:
            gain = "gain" if self.first.scale.direction > 0 else "fall"
            sentences.append(f"Over the grid, the {gain} in {score_name(self.first)} was {', and '.join(changes)}.")
        if not self._lack:
            sentences.append(
                f"Measuring a trained model's score to ±{self.settings.precision:.3g} takes {scaling.n_test:,.0f} test "
                "participants."
            )
        d, a, b, power = (
            math.nan if self._lack else float(np.median(getattr(scaling.curves, name)))
            for name in ("d", "a", "b", "power")
        )
        participants, segments, diversity = scaling.gains
        return Verdict(
            *(self.first, verdict, " ".join(sentences), participants, segments, diversity, d, a, b, power),
            backtest_error=float(np.mean([abs(cell.error) for cell in scaling.back_test] or math.nan)),
            max_n=scaling.n.max(),
            max_m=scaling.m.max(),
            best_score=max(scaling.spread.mean, key=self.first.lead),
            n_cells=len(scaling.conditions),
            n_test_participants=scaling.spread.n_participants,
            n_seeds=min(len(c.repeats) for c in scaling.conditions),
            n_test=scaling.n_test,
        )

    @property
    def verdict(self) -> tuple[str, str | None]:
        """The verdict and its reason. Wherever there is a design, it is the way from the pilot to that."""
        if self._lack:
            return "too_small", self._lack
        if (leading := self.leading) and leading.has_design:
            return ("enough", None) if leading.status == "met" else self._towards(leading.n.value, leading.m.value)
        if not self._more_data_helps:
            return "too_flat", None if self._beats_chance else "its largest cell is not shown to beat chance"
        if self.settings.has_costs:
            twice = 2 * float(self.designs.cost(*self._pilot_size))
            n, m = (values[0] for values in self.designs.best_within(self.scaling.curves, twice))
            return self._towards(n, m)
        participants, segments, diversity = self.scaling.gains
        if participants.low > 0 and segments.low > 0:
            # As in the curve, as many segments from fewer people are never better; such a result is taken as chance.
            return "participants" if diversity.low > 0 else "either", None
        # An axis with a significant gain wins only if its gain is also the larger.
        if participants.low > 0:
            return "too_flat" if segments.value >= participants.value else "participants", None
        return "too_flat" if participants.value >= segments.value else "segments", None

    def _towards(self, n: float, m: float) -> tuple[str, str | None]:
        more_people, more_segments = n / self._pilot_size[0], m / self._pilot_size[1]
        if max(more_people, more_segments) <= 1:
            return "smaller", None
        verdict, other = ("participants", "segments") if more_people >= more_segments else ("segments", "participants")
        lesser = min(more_people, more_segments)
        also = f", together with more {other}" if lesser > 1 else f", even with fewer {other}" if lesser < 1 else ""
        return verdict, f"at these costs that gains most{also}" if self.settings.has_costs else None
