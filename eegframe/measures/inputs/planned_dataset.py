"""One dataset during planning: what all the models of a study share of it."""

from functools import cached_property
from itertools import accumulate

import polars as pl

from eegframe.datasets.intake.cohort import Cohort
from eegframe.identity import digest
from eegframe.measures.inputs.channel_mixing import Mixer
from eegframe.measures.inputs.embed import Embed, RecordingRows
from eegframe.measures.inputs.folds import Splitter
from eegframe.measures.inputs.prepare import Cut
from eegframe.spec.study import Study
from eegframe.spec.targets import LEVELS, Classes, Numbers, Target


class PlannedDataset:
    """A scanned dataset with its target, folds and montages.

    Attributes
    ----------
    embedding
        The task that serves a recording's embeddings, by the id of the task that would embed all its segments.
    tested_on
        The other datasets that its models are tested on, by name.
    """

    def __init__(self, study: Study, name: str, cohort: Cohort) -> None:
        self.name, self.cohort, self.section = name, cohort, study.datasets[name]
        self.target: Target = Numbers() if cohort.is_regression else Classes(tuple(cohort.classes))
        self.splitter = Splitter(study, name, cohort)
        self.mixer = Mixer(study, name, cohort)
        self.embedding: dict[str, Embed] = {}
        self.tested_on: dict[str, PlannedDataset] = {}

    @cached_property
    def splits_recordings(self) -> bool:
        """Whether one recording can hold both training and test segments."""
        several_trials = (pl.col("trial").n_unique() > 1).over("recording").any()
        return self.section.split.by == "trial" and self.cohort.segments.select(several_trials).item()

    @cached_property
    def labelled_levels(self) -> tuple[str, ...]:
        """The levels above the segment within which the label is constant."""
        is_constant = pl.struct("label", "true_value").n_unique() == 1
        return tuple(level for level in LEVELS[1:] if self.cohort.segments.select(is_constant.over(level).all()).item())

    @cached_property
    def cuts(self) -> list[Cut]:
        recordings = zip(self.cohort.recordings, self._by_recording("onset"), strict=True)
        return [Cut(each.content_id, onsets, self.section.segments.length, each.recipe) for each, onsets in recordings]

    @cached_property
    def recording_rows(self) -> list[RecordingRows]:
        recordings = zip(self._by_recording("segment_id"), accumulate(self.splitter.sizes), strict=True)
        return [RecordingRows(digest(ids), self.name, end - len(ids), end) for ids, end in recordings]

    def _by_recording(self, column: str) -> list[list]:
        return self.cohort.segments.group_by("recording", maintain_order=True).agg(column)[column].to_list()
