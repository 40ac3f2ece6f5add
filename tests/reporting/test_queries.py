"""The bundled queries on tiny tables, against values worked by hand."""

from itertools import count

import duckdb
import pytest

import eegframe
from eegframe.errors import InputError
from eegframe.spec.axes import AXES, CONDITION_AXES
from eegframe.sql.queries import QUERY_NAMES, query_text
from eegframe.store.store import Store
from tests.support.conditions import CELL
from tests.support.stores import commit, plan_by_hand

DEFAULTS = CELL._replace(grid="g", dataset="d", test_dataset=None, model="a", montage=None)._asdict()
DEFAULTS |= {"participant": "p", "n_train_participants": 1, "n_train_segments": 2}
MODELS = [
    {"model": "a", "architecture": "cbramod", "weights": "pretrained", "sha256": "digest", "sfreq": 200},
    {"model": "a_scratch", "architecture": "cbramod", "weights": "random", "sfreq": 200},
    {"model": "a_slow", "architecture": "cbramod", "weights": "random", "sfreq": 100},
    {"model": "b", "architecture": "luna", "weights": "random", "sfreq": 200},
]
MONTAGES = [
    ("full", "full", "full", 19),
    ("even_4", "even", "sample", 4),
    ("even_8", "even", "sample", 8),
    ("chance_4", "chance", "random", 4),
    ("without_left", "without", "drop_regions", 12),
]
PENDING = object()


def store_of(folder, cells, labels=("x", "y")):
    """Each cell is its result and the axes in which it departs from DEFAULTS. Text skips it; a dict gives its rows.

    Each participant has a model, so that the statistics need scores but no predictions.
    """
    tasks, uses, results, numbers = [], [], {}, count()
    for result, axes in cells:
        task = axes.get("task_id") or f"t{next(numbers)}"
        stage = "compare" if axes.get("measure") == "similarity" else "score"
        uses.append(DEFAULTS | axes | {"task_id": task, "stage": stage, "cell_id": task})
        if all(known["task_id"] != task for known in tasks):
            tasks.append({"task_id": task, "stage": stage, "skipped": result if isinstance(result, str) else None})
        if isinstance(result, float):
            results[task] = {"scores": {"level": ["segment"], "metric": ["auroc"], "value": [result]}}
        elif isinstance(result, dict):
            results[task] = result
    store = Store(folder, create=True)
    names = ("montage", "montage_family", "kind", "n_channels")
    segments = [(person, label) for person in "pq" for label in (labels if len(labels) > 1 else [person])]
    plan_by_hand(
        store,
        "s",
        {"grids": {use["grid"]: {} for use in uses}},
        tasks=tasks,
        uses=uses,
        models=MODELS,
        datasets=[
            {"dataset": name, "origin": "lee2019", "classes": ["x", "y"], "within_participant": True}
            for name in {use["dataset"] for use in uses}
        ],
        montages=[{"dataset": "d", **dict(zip(names, montage, strict=True))} for montage in MONTAGES],
        segments=[
            {"dataset": "d", "segment_id": p + label, "participant": p, "recording": p, "label": label}
            for p, label in segments
        ],
        splits=[
            {"dataset": "d", "split_seed": seed, "segment_id": segment, "part": part}
            for seed in (0, 1)
            for segment, part in (("px", "test"), ("py", "train"))
        ],
    )
    commit(store, results)
    return eegframe.open(folder)


def rows(results, name, *columns):
    found = results.sql(name).select(columns).rows()
    return sorted((tuple(round(v, 6) if isinstance(v, float) else v for v in row) for row in found), key=str)


def test_every_query_opens_by_saying_what_a_row_is():
    assert all(query_text(name).startswith("-- One row ") for name in QUERY_NAMES)


def test_an_unknown_query_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'scaling_curve'"):
        query_text("scaling_curves")


def test_participants_are_averaged_before_seeds(tmp_path):
    cells = [(0.6, {"participant": "p"}), (0.8, {"participant": "q"}), (0.9, {"participant": "p", "split_seed": 1})]
    results = store_of(tmp_path, [*cells, (PENDING, {"participant": "q", "split_seed": 1})])
    assert rows(results, "mean_scores", "mean", "standard_error", "n_seeds", "status") == [(0.8, 0.1, 2, "partial")]


def test_a_deviation_is_over_participants_where_each_has_a_model(tmp_path):
    cells = [(0.5, {"participant": "p"}), (0.7, {"participant": "p", "split_seed": 1}), (0.8, {"participant": "q"})]
    pooled = [(value, {"grid": "h", "participant": None, "split_seed": seed}) for seed, value in enumerate([0.5, 0.9])]
    assert rows(store_of(tmp_path, cells + pooled), "score_deviations", "spread_over", "deviation") == [
        ("participants", round(0.1 * 2**0.5, 6)),
        ("seeds", round(0.2 * 2**0.5, 6)),
    ]


def test_seeds_that_share_a_task_are_one_repeat(tmp_path):
    twins = [
        (0.6 + split / 5, {"task_id": f"s{split}", "split_seed": split, "seed": seed})
        for split in (0, 1)
        for seed in range(3)
    ]
    blocks = [(0.9, axes | {"task_id": "block", "sampling": "contiguous"}) for _, axes in twins]
    results = store_of(tmp_path, twins + blocks)
    assert rows(results, "mean_scores", "mean", "standard_error", "n_seeds") == [(0.7, 0.1, 2), (0.9, None, 1)]
    assert ("difference", 0.1, 2) in rows(results, "sampling_effect", "side", "standard_error", "n_seeds")


def test_a_pooling_that_a_model_lacks_gets_no_panel(tmp_path):
    crossed = {"measure": "probe", "test_montage": "even_4"}
    cells = [
        (0.6, {"pooling": "concat", "test_montage": "full"}),
        ("other features", {"pooling": "concat"}),
        ("none", {"pooling": "roi"}),
    ]
    results = store_of(tmp_path, [(result, crossed | axes) for result, axes in cells])
    assert rows(results, "montage_transfer", "pooling", "status") == [("concat", "done"), ("concat", "skipped")]


def test_a_mean_counts_the_skipped_cells_that_it_leaves_out(tmp_path):
    results = store_of(tmp_path, [(0.6, {"participant": "p"}), ("too few segments", {"participant": "q"})])
    assert rows(results, "within_montage", "mean", "n_skipped") == [(0.6, 1)]


def test_no_axis_but_the_seeds_is_averaged_over(tmp_path):
    changes = {name: {str: "other", int: 2, float: 0.1}[AXES[name].type] for name in CONDITION_AXES} | {"grid": "h"}
    results = store_of(tmp_path, [(1.0, {}), *((0.0, {axis: value}) for axis, value in changes.items())])
    assert rows(results, "mean_scores", "mean", "n_seeds") == [(0.0, 1)] * len(changes) + [(1.0, 1)]


def test_a_rate_tuned_anew_for_each_split_is_one_condition(tmp_path):
    cells = [
        (
            {
                "scores": {"level": ["segment"], "metric": ["auroc"], "value": [value]},
                "fits": {"learning_rate": [rate]},
            },
            {"split_seed": split, "learning_rate": None, "task_id": f"t{split}", "fit_id": f"t{split}"},
        )
        for split, (value, rate) in enumerate([(0.6, 0.001), (0.8, 0.01)])
    ]
    results = store_of(tmp_path, cells)
    assert rows(results, "scores", "learning_rate") == [(0.001,), (0.01,)]
    assert rows(results, "within_montage", "mean", "n_seeds") == [(0.7, 2)]


def test_a_tile_without_a_score_says_why(tmp_path):
    sizes = [(0.7, 2), (PENDING, 4), ("too few participants", 8)]
    results = store_of(tmp_path, [(result, {"n_participants": n}) for result, n in sizes])
    assert rows(results, "scaling_heatmap", "n_participants", "mean", "status", "reason") == [
        (2, 0.7, "done", None),
        (4, None, "pending", None),
        (8, None, "skipped", "too few participants"),
    ]
    assert rows(results, "progress", "done", "pending", "skipped") == [(1, 1, 1)]


def test_curves_keep_families_and_modes_apart(tmp_path):
    pairs = [(0.9, "full", "full"), (0.8, "even_4", "even_4"), (0.7, "full", "even_4"), (0.6, "full", "chance_4")]
    unused = [(0.5, "even_8", "even_4"), (0.4, "full", "without_left")]
    cells = [(value, {"train_montage": train, "test_montage": test}) for value, train, test in pairs + unused]
    assert rows(store_of(tmp_path, cells), "score_by_channels", "family", "mode", "n_channels", "mean") == [
        ("chance", "transferred", 19, 0.9),
        ("chance", "transferred", 4, 0.6),
        ("even", "retrained", 19, 0.9),
        ("even", "retrained", 4, 0.8),
        ("even", "transferred", 19, 0.9),
        ("even", "transferred", 4, 0.7),
    ]


def similarities(segments, slots, values, floor):
    columns = {
        "segment_id": [*segments, None],
        "slot": [*slots, 0],
        "metric": ["cosine"] * len(values) + ["cosine_floor"],
        "value": [*values, floor],
    }
    return [({"similarities": columns}, {"measure": "similarity", "montage": "even_4", "pooling": "roi"})]


def test_similarity_spreads_over_the_slots_of_each_label(tmp_path):
    results = store_of(tmp_path, similarities(["px", "qx", "py"], [0, 0, 0], [0.5, 0.7, 0.9], floor=0.2))
    assert rows(results, "cosine_by_channels", "mean", "deviation", "n_slots", "cosine_floor") == [
        (0.75, round(0.15 * 2**0.5, 6), 2, 0.2)
    ]


def test_labels_that_belong_to_participants_make_no_slots(tmp_path):
    results = store_of(tmp_path, similarities(["pp", "qq"], [0, 0], [0.5, 0.7], floor=0.2), labels=["own"])
    assert rows(results, "cosine_by_channels", "mean", "n_slots") == [(0.6, 1)]


def test_published_scores_match_on_origin_architecture_and_pooling(tmp_path):
    probe = {"measure": "probe", "pooling": "roi"}
    cells = [(0.75, probe), (0.6, probe | {"model": "b"}), (0.5, probe | {"control": "shuffled_labels"})]
    results = store_of(tmp_path, cells)
    assert rows(results, "published", "model", "mean", "published", "difference") == [("a", 0.75, 0.7, 0.05)]


def test_augmentation_is_paired_by_seed_and_size(tmp_path):
    plain = [(0.5 + seed / 10, {"seed": seed}) for seed in range(4)]
    shifted = {"augmentation": "frequency_shift"}
    augmented = [(value, shifted | {"seed": seed}) for seed, value in enumerate([0.5, 0.7, 1.0])]
    results = store_of(tmp_path, [*plain, *augmented, (0.1, shifted | {"n_participants": 2})])
    columns = ("minimum", "lower_quartile", "median", "upper_quartile", "maximum", "n_pairs")
    assert rows(results, "augmentation_effect", *columns) == [(0.0, 0.05, 0.1, 0.2, 0.3, 3)]


def test_pretraining_is_paired_across_rates_but_not_across_preprocessing(tmp_path):
    tuned = [(value, {"seed": seed, "learning_rate": 1e-5}) for seed, value in enumerate([0.8, 0.9, 1.0])]
    scratch = [(value, {"seed": seed, "model": "a_scratch"}) for seed, value in enumerate([0.7, 0.6])]
    others = [
        (0.2, {"model": "a_slow"}),
        (0.1, {"model": "b"}),
        ("too few", {"n_participants": 99, "learning_rate": 1e-5}),
    ]
    results = store_of(tmp_path, tuned + scratch + others)
    assert rows(results, "pretraining_effect", "n_participants", "side", "mean", "standard_error", "reason") == [
        (0, "baseline", 0.65, 0.05, None),
        (0, "contrasted", 0.85, 0.05, None),
        (0, "difference", 0.2, 0.1, None),
        *((99, side, None, None, "too few") for side in ("baseline", "contrasted", "difference")),
    ]
    assert ("a_slow", "a_scratch", "difference", -0.5) in rows(
        results, "preprocessing_effect", "model", "baseline_model", "side", "mean"
    )


def test_only_participants_with_both_results_are_paired(tmp_path):
    cells = [(0.5, {"participant": "p"}), (0.9, {"participant": "q"})]
    results = store_of(tmp_path, [*cells, (0.6, {"participant": "p", "sampling": "contiguous"})])
    assert rows(results, "sampling_effect", "side", "mean") == [
        ("baseline", 0.5),
        ("contrasted", 0.6),
        ("difference", 0.1),
    ]


@pytest.mark.parametrize(
    ("baselines", "difference"),
    [
        ([(0.5, {"grid": "h"})], 0.3),
        ([(0.5, {"grid": "h"}), (0.6, {})], 0.2),
        ([(0.5, {"grid": "h", "task_id": "shared"}), (0.5, {"grid": "i", "task_id": "shared"})], 0.3),
        ([(0.5, {"learning_rate": 0.1}), (0.6, {})], 0.2),
    ],
    ids=["another grid", "its own grid first", "one task in two grids", "its own rate first"],
)
def test_where_a_baseline_is_found(tmp_path, baselines, difference):
    results = store_of(tmp_path, [(0.8, {"augmentation": "frequency_shift"}), *baselines])
    assert rows(results, "augmentation_effect", "median", "n_pairs") == [(difference, 1)]


@pytest.mark.parametrize("other", [{"grid": "h"}, {"learning_rate": 0.1}])
def test_an_unfinished_baseline_is_not_replaced_by_a_finished_one(tmp_path, other):
    results = store_of(tmp_path, [(0.8, {"augmentation": "frequency_shift"}), (PENDING, {}), (0.5, other)])
    assert results.sql("augmentation_effect").is_empty()
    assert results.sql("comparisons").is_empty()


def test_a_probe_is_no_baseline_for_a_trained_network(tmp_path):
    probe = {"grid": "h", "measure": "probe", "pooling": "roi", "augmentation": None, "learning_rate": None}
    results = store_of(tmp_path, [(0.8, {}), (0.5, probe | {"model": "a_scratch"})])
    assert results.sql("pretraining_effect").is_empty()


def test_repeats_are_distinct_if_any_participant_has_another_task(tmp_path):
    same = [(0.6, {"task_id": "same", "seed": seed}) for seed in (0, 1)]
    results = store_of(tmp_path, [*same, *((0.7 + seed / 10, {"participant": "q", "seed": seed}) for seed in (0, 1))])
    assert rows(results, "mean_scores", "n_seeds") == rows(results, "intervals", "n_seeds") == [(2,)]


@pytest.mark.parametrize("second", [{"grid": "h", "learning_rate": 0.1}, {"grid": "i"}])
def test_an_ambiguous_pairing_is_an_error(tmp_path, second):
    augmented = {"augmentation": "frequency_shift", "learning_rate": 0.01}
    results = store_of(tmp_path, [(0.8, augmented), (0.5, {"grid": "h"}), (PENDING, second)])
    with pytest.raises(InputError, match="augmentation pairing is ambiguous: a cell of model a in grid g has 2"):
        results.sql("augmentation_effect")
    assert results.sql("sampling_effect").is_empty()


def test_plain_duckdb_runs_a_query_through_the_stores_views(tmp_path, monkeypatch):
    store_of(tmp_path, [(0.6, {}), (0.8, {"seed": 1})])
    monkeypatch.chdir(tmp_path)
    with duckdb.connect() as connection:
        connection.execute((tmp_path / "views.sql").read_text())
        assert connection.sql(query_text("within_montage")).pl()["mean"].to_list() == pytest.approx([0.7])
