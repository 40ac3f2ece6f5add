"""The `embed` task: one recording's segments through a frozen model, pooled to one vector each."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from eegframe.measures.inputs.channel_mixing import Mixing, RegionWeights
from eegframe.measures.inputs.prepare import MixedSignal, Setup
from eegframe.montages.cap import Cap
from eegframe.store.embeddings import EmbeddingWriter
from eegframe.tasks.context import Context
from eegframe.tasks.task import Batching, Outcome, Output, Shared, Task, Unhashed

if TYPE_CHECKING:
    from torch import Tensor

VECTORS = "embeddings.parquet"


class RecordingRows(Shared):
    """Where a recording's segments lie among its dataset's. `content` is a hash of their ids."""

    content: str
    dataset: Unhashed[str]
    start: Unhashed[int]
    end: Unhashed[int]


class Embed(Task):
    """One recording under one model, mixing and pooling. `only` limits it to some of the recording's segments.

    A batch is one recording and model. One encoder pass serves all its poolings and, if it can, all its montages.
    """

    KIND = STAGE = "embed"
    BATCHING = Batching(256, 256)
    DISK = "embeddings. Use fewer montages or poolings, or `roi` or `channel_mean` in place of `concat`"

    signal: Output
    segments: RecordingRows
    setup: Setup
    mixing: Mixing
    pooling: str
    regions: RegionWeights | None
    only: tuple[int, ...] | None = None

    @classmethod
    def run(cls, tasks: list[Self], context: Context) -> Iterator[Outcome]:
        # Two recordings with the same signal share a batch, but not their segments' ids.
        by_segments: dict[object, list[Embed]] = defaultdict(list)
        for task in tasks:
            by_segments[task.segments, task.only].append(task)
        for each in chain.from_iterable(map(_passes, by_segments.values())):
            not_finite = _encode_within_memory(each, context)
            for served in each.tasks:
                error = ValueError("The model gave values that are not finite. Check its weights and `precision`.")
                yield Outcome(served, error=error if served in not_finite else None)


@dataclass
class _Pass:
    """One run of the encoder. `tasks` has the tasks that it serves, each with the channels that it takes if not all."""

    matrix: np.ndarray
    cap: Cap
    tasks: dict[Embed, list[int] | None]


def _passes(tasks: list[Embed]) -> list[_Pass]:
    passes: dict[Mixing, _Pass] = {}
    for task in tasks:
        passes.setdefault(task.mixing, _Pass(task.mixing.matrix, task.mixing.cap, {})).tasks[task] = None
    setup = tasks[0].setup
    if len(passes) == 1 or not setup.model.traits.channelwise or setup.normalize == "segment":
        return list(passes.values())
    # A channel's tokens depend on its own signal alone, so montages share them wherever their matrices share a row.
    places: dict[bytes, int] = {}
    sliced: dict[Embed, list[int] | None] = {}
    for each in passes.values():
        channels = [places.setdefault(row.tobytes(), len(places)) for row in each.matrix]
        sliced |= dict.fromkeys(each.tasks, channels)
    return [_Pass(np.stack([np.frombuffer(row) for row in places]), each.cap, sliced)]


def _encode_within_memory(encoding: _Pass, context: Context) -> set[Embed]:
    import torch

    from eegframe.models.networks import best_batch_size
    from eegframe.numerics.computing import computing_at, is_out_of_memory

    setup = next(iter(encoding.tasks)).setup
    size = best_batch_size(setup.model, len(encoding.matrix), setup.n_times, context.device)
    while True:
        try:
            with torch.inference_mode(), computing_at(setup.precision, context.device):
                return _encode(encoding, context, size)
        except RuntimeError as error:
            if size == 1 or not is_out_of_memory(error):
                raise
            size //= 2


def _encode(encoding: _Pass, context: Context, batch_size: int) -> set[Embed]:
    """Write each task's embeddings, and return the tasks with a value that is not finite."""
    import torch

    from eegframe.models.external.independence import check_independence
    from eegframe.models.networks import load_encoder
    from eegframe.numerics.training.feeding import uploader

    first, device = next(iter(encoding.tasks)), torch.device(context.device)
    setup, span = first.setup, first.segments
    rows = np.arange(span.end - span.start) if first.only is None else np.array(first.only)
    segment_ids = context.segments(span.dataset)["segment_id"][span.start : span.end].to_numpy()
    signal = MixedSignal.stored(context, first.signal.task, encoding.matrix, setup)
    encoder = load_encoder(setup.model, encoding.cap, setup.n_times, setup.sfreq, context.device)
    if setup.check_independence:
        check_independence(encoder, setup.model.architecture, len(encoding.cap), setup.n_times, device)
    regions = {task: torch.tensor(task.regions.weights, device=device) for task in encoding.tasks if task.regions}

    batches = np.array_split(rows, -(-len(rows) // batch_size))
    upload, not_finite = uploader(device), set()
    encoded = (encoder(upload(signal[batch])) for batch in batches)
    with ExitStack() as stack:
        writers = {
            task: stack.enter_context(EmbeddingWriter(context.new_file(task.identity, VECTORS), task.identity))
            for task in encoding.tasks
        }
        # One batch ahead, so that a GPU computes while the next is read and copied.
        for batch, (tokens, _) in zip(batches, pairwise(chain(encoded, [torch.empty(0)])), strict=True):
            for task, writer in writers.items():
                own = tokens if encoding.tasks[task] is None else tokens[:, encoding.tasks[task]]
                vectors = pooled_vectors(encoder, own, task.pooling, regions.get(task))
                if not np.isfinite(vectors).all():
                    not_finite.add(task)
                writer.append(segment_ids[batch].tolist(), vectors)
    return not_finite


def pooled_vectors(encoder: Any, tokens: Tensor, pooling: str, regions: Tensor | None) -> np.ndarray:
    """Pool an encoder's tokens to one float32 vector for each segment."""
    import torch

    from eegframe.numerics.pooling import pool

    with torch.autocast(tokens.device.type, enabled=False):
        vectors = encoder.attend(tokens.float()) if pooling == "attention" else pool(tokens.float(), pooling, regions)
    return vectors.cpu().numpy()
