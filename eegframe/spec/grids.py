"""The `grids` section. A list is an axis, and a cell is one combination of the axes."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, WithJsonSchema, model_validator

from eegframe.spec.fields import Count, Integers, NonNegative, OneOrMore, Positive, ProblemAt, Section, Seed

ALL = 0

Pooling = Literal["concat", "roi", "channel_mean", "attention"]
Similarity = Literal["cosine", "roi_cosine", "wasserstein", "cka", "cka_debiased"]
Augmentation = Literal["none", "amplitude_scaling", "frequency_shift", "phase_randomization"]
Amount = Annotated[
    int,
    Field(ge=0, lt=2**31),
    BeforeValidator(lambda value: ALL if value == "all" else value),
    WithJsonSchema({"anyOf": [{"type": "integer", "minimum": 0}, {"const": "all"}]}),
]


class ProbeSettings(Section):
    """The logistic regression."""

    c: OneOrMore[Annotated[Positive, Field(le=1e15)]] = [0.001, 0.01, 0.1, 1.0, 10.0, 100.0]
    """Inverse strengths of the L2 penalty, up to 1e15. The one with the best validation AUROC is kept."""
    standardize: bool = False
    """Scale each feature by its mean and deviation in the training part."""


class TrainingSettings(Section):
    """The optimiser and early stopping."""

    max_batches: Annotated[int, Field(ge=0)] = 50_000
    """The most batches to train on. 0 scores the initial weights."""
    batch_size: Count = 64
    """Segments in a batch."""
    evaluate_every: Count = 500
    """Batches between checks of the validation loss."""
    patience: Count = 5
    """Checks without a lower validation loss before training stops. The best weights are restored."""
    weight_decay: Annotated[NonNegative, Field(le=100)] = 0.01
    """AdamW's weight decay, up to 100."""
    clip_norm: Positive = 1.0
    """The largest norm of the gradient."""


class Tuning(Section):
    """Picks the learning rate with the lowest validation loss, once per dataset, model and split."""

    tune: OneOrMore[Positive]
    """The rates to try, without augmentation. Those that diverge are ignored."""
    n_participants: Amount = ALL
    """Training participants of the trial runs."""
    n_segments: Amount = ALL
    """Their segments each."""
    montage: str = "full"
    """Their montage."""
    seed: Seed = 0
    """Their seed."""


class Grid(Section):
    """The keys of every grid."""

    MONTAGE_AXES: ClassVar[tuple[str, ...]]

    dataset: OneOrMore[str]
    """Keys of `datasets`."""
    model: OneOrMore[str]
    """Keys of `models`."""
    missing: OneOrMore[Literal["omit", "zero", "interpolate"]] = ["omit"]
    """What the model gets for the channels outside a montage: nothing, zeros, or spherical splines."""


class ScoredGrid(Grid):
    """The keys of `probe` and `train`."""

    MONTAGE_AXES = ("train_montage", "test_montage")

    train_montage: OneOrMore[str] = ["full"]
    """Montages or families to fit under."""
    test_montage: OneOrMore[str] | None = None
    """Montages or families to score under; by default the training montage."""
    evaluation: OneOrMore[Literal["held_out", "matched"]] = ["held_out"]
    """`held_out` scores the test part; `matched` scores the training segments, so that only the montage differs."""
    n_participants: Integers[Amount] = [ALL]
    """Training participants; 0 or `all` for all."""
    n_segments: Integers[Amount] = [ALL]
    """Training segments of each participant; 0 or `all` for all."""
    sampling: OneOrMore[Literal["uniform", "contiguous"]] = ["uniform"]
    """Draw a participant's segments anywhere, or as one block within a recording."""
    control: OneOrMore[Literal["none", "shuffled_labels"]] = ["none"]
    """`shuffled_labels` permutes the labels of training and validation, and scores against the true ones."""
    split_seed: Integers[Seed] = [0]
    """Decides who is in train, validation and test. `0..4` is an inclusive range. A dataset's split seeds times its
    segments may come to 200 million."""
    seed: Integers[Seed] = [0]
    """Decides the subsample, the initial weights, the batch order and the augmentation draws."""
    draw: Literal["nested", "independent"] = "nested"
    """Whether smaller draws lie within larger ones and keep the class proportions."""
    class_weight: Literal["balanced", "none"] = "balanced"
    """Whether the loss weights each class by its inverse frequency."""


class ProbeGrid(ScoredGrid):
    """A frozen model, and a logistic regression on its embeddings."""

    measure: Literal["probe"]
    """What to measure."""
    pooling: OneOrMore[Pooling] | None = None
    """How tokens become one vector; by default `roi` for a model with tokens per channel, else `concat`."""
    probe: ProbeSettings = ProbeSettings()
    """The logistic regression."""


def _kind_of_rate(value: Any) -> str:
    return "<tuned>" if isinstance(value, dict | Tuning) else "<fixed>"


LearningRate = Annotated[
    Annotated[OneOrMore[Positive], Tag("<fixed>")] | Annotated[Tuning, Tag("<tuned>")], Discriminator(_kind_of_rate)
]


class TrainGrid(ScoredGrid):
    """The whole network is trained or fine-tuned."""

    measure: Literal["train"]
    """What to measure."""
    augmentation: OneOrMore[Augmentation] = ["none"]
    """Applied to training batches only."""
    learning_rate: LearningRate | None = None
    """Rates, or `{tune: [...]}`; by default the model's own, else 0.001."""
    training: TrainingSettings = TrainingSettings()
    """The optimiser and early stopping."""

    @model_validator(mode="after")
    def _tuning_has_batches(self) -> Self:
        if isinstance(self.learning_rate, Tuning) and self.training.max_batches == 0:
            raise ProblemAt("with `max_batches: 0` nothing is trained, so no rate can be tuned", "learning_rate")
        return self


class SimilarityGrid(Grid):
    """Embeddings under a montage against those under `full`."""

    MONTAGE_AXES = ("montage",)

    measure: Literal["similarity"]
    """What to measure."""
    montage: OneOrMore[str]
    """Montages or families to compare with `full`."""
    pooling: OneOrMore[Pooling] | None = None
    """How tokens become one vector; by default `roi` for a model with tokens per channel, else `concat`."""
    segments_per_label: Count = 3
    """Use each participant's first so many segments of each label."""
    metrics: OneOrMore[Similarity] = ["cosine", "roi_cosine", "wasserstein", "cka", "cka_debiased"]
    """`roi_cosine` needs `roi` pooling."""


AnyGrid = Annotated[ProbeGrid | TrainGrid | SimilarityGrid, Field(discriminator="measure")]

AXES = {
    *("dataset", "model", "pooling", "montage", "train_montage", "test_montage", "missing", "evaluation"),
    *("n_participants", "n_segments", "sampling", "control", "augmentation", "learning_rate", "split_seed", "seed"),
}
