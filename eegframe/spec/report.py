"""The `report` section of a spec."""

from typing import Literal

from eegframe.spec.fields import Section
from eegframe.spec.targets import Level, MetricName


class ReportSettings(Section):
    """What the report draws. Nothing here changes a task or a stored result."""

    cka: Literal["debiased", "plain"] = "debiased"
    """Which CKA is drawn. Plain CKA is near 1 even for noise when participants are few and embeddings wide."""

    metric: MetricName | None = None
    """The score that figures show first. Default: the `metric` of `advice`, which is AUROC or R² unless you set it."""

    level: Level | None = None
    """The level that figures show first, where it exists. Default: segment for frozen models, and for trained ones
    the vote over a recording where the label belongs to the participant."""
