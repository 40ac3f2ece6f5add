"""A methods text and its references, from the spec and the plan that were run."""

from collections.abc import Iterable, Iterator
from typing import Any

from eegframe.report.results import Row, StudyResults

_MONTAGE_PAPER = (
    "Steglich, Meyer zu Bexten, Moradi, Ciernik, Hofmann and Jamshidi Idaji, Representational and Functional "
    "Robustness to Electrode Montages in EEG Foundation Models, workshop on Foundation Models for the Brain and Body"
)
_DIVERSITY_PAPER = (
    "Bomatter and Gouk (2025), Is Limited Participant Diversity Impeding EEG-based Machine Learning?, NeurIPS, "
    "arXiv:2503.13497"
)
_MNE = "Gramfort et al. (2013), MEG and EEG data analysis with MNE-Python, doi:10.3389/fnins.2013.00267"
_DATA = {
    "hbn": "Shirazi et al. (2024), HBN-EEG, OpenNeuro",
    "lee2019": "Lee et al. (2019), EEG dataset and OpenBMI toolbox for three BCI paradigms, GigaScience",
    "eegmmidb": "Schalk et al. (2004), EEG Motor Movement/Imagery Dataset, PhysioNet, doi:10.13026/C28G6P",
    "eegmat": "Zyma et al. (2019), EEG During Mental Arithmetic Tasks, PhysioNet, doi:10.13026/C2JQ1P",
    "tuab": "Lopez (2017), the TUH Abnormal EEG Corpus; Obeid and Picone (2016), Frontiers in Neuroscience 10:196",
    "caueeg": "Kim, Youn and Paik (2023), CAUEEG, NeuroImage, doi:10.1016/j.neuroimage.2023.120054",
    "challenge2018": "Ghassemi et al. (2018), PhysioNet/Computing in Cardiology Challenge 2018",
}
_REFERENCES = {
    "montage_average": "was referenced to the average of each montage's own channels",
    "full_average": "was referenced to the average of the full cap before channels were dropped",
    "none": "was not re-referenced",
}
_WEIGHTS = {
    "pretrained": "its authors' pre-trained weights",
    "file": "weights from a local file",
    "random": "random weights",
    "none": "no pre-trained weights",
}
_REMEDIES = {"omit": "omitted", "zero": "set to zero", "interpolate": "interpolated by spherical splines"}
_MONTAGE_KINDS = {
    "channels": "chosen by name",
    "like": "the electrodes nearest to another cap's",
    "sample": "spread evenly by farthest-point sampling",
    "random": "drawn at random",
    "drop_regions": "the full cap without a region",
}


def paragraphs(results: StudyResults) -> list[tuple[str, str]]:
    """Return the heading and the text of each paragraph."""
    grids = results.spec["grids"]
    parts = {
        "Data": [_dataset(row, results.spec["datasets"][row["dataset"]]) for row in results.rows("cohorts")],
        "Models": [_model(row) for row in results.models],
        "Montages": _montages(results),
        **{f"Grid “{name}”": list(_grid(grid)) for name, grid in grids.items()},
        "Statistics": _statistics(results),
        "Software": _software(results),
    }
    return [(heading, " ".join(sentences)) for heading, sentences in parts.items() if sentences]


def references(results: StudyResults) -> list[str]:
    """Return the works behind the designs, data and models of this study."""
    grids = results.spec["grids"].values()
    montages = any(
        grid["measure"] == "similarity" or {*grid["train_montage"], *(grid["test_montage"] or ())} != {"full"}
        for grid in grids
    )
    diversity = any(grid["measure"] == "train" or len(grid.get("n_participants", ())) > 1 for grid in grids)
    works = [
        montages and _MONTAGE_PAPER,
        diversity and _DIVERSITY_PAPER,
        *(_DATA.get(row["origin"]) for row in results.rows("cohorts") if not row["simulated"]),
        *(row["citation"] for row in results.models),
        _MNE,
    ]
    return list(dict.fromkeys(work for work in works if work))


def _series(items: Iterable[Any], word: str = "and") -> str:
    *others, last = (f"{item:g}" if isinstance(item, float) else str(item) for item in items)
    return f"{', '.join(others)} {word} {last}" if others else last


def _count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def _dataset(row: Row, section: Row) -> str:
    split = section["split"]
    ratios = ":".join(f"{ratio:g}" for ratio in split["ratios"])
    if split["field"]:
        division = "Participants followed the dataset's official split"
    elif row["within_participant"]:
        division = f"Each participant had their own model and a {ratios} train, validation, test split by {split['by']}"
    else:
        division = f"Participants were split {ratios} into train, validation and test"
    if strata := [field for stratum in split["stratify"] for field in stratum]:
        division += f", stratified by {_series(strata)}"
    cleaning = ""
    if (prefilter := section["prefilter"]) and (steps := _filters(prefilter["band"], prefilter["sfreq"])):
        cleaning += f" It was first {_series(steps)}."
    if quality := section["quality"]:
        cleaning += (
            f" It was clipped at {quality['clip']:g} µV, and a segment beyond that for more than "
            f"{100 * quality['max_fraction']:g}% of the time was dropped."
        )
    return (
        f"The {'simulated ' * row['simulated']}dataset “{row['dataset']}” gave {_count(row['n_segments'], 'segment')} "
        f"of {row['segment_length']:g} s from {_count(row['n_participants'], 'participant')} "
        f"({_count(row['n_recordings'], 'recording')}, {_count(row['n_channels'], 'channel')}; classes: "
        f"{', '.join(row['classes'])}). The signal {_REFERENCES[row['reference']]}.{cleaning} {division}."
    )


def _filters(band: list[float | None], sfreq: float | None) -> list[str]:
    steps = {"high-passed at": band[0], "low-passed at": band[1], "resampled to": sfreq}
    return [f"{step} {hertz:g} Hz" for step, hertz in steps.items() if hertz]


def _model(row: Row) -> str:
    steps = _filters([row["highpass"], row["lowpass"]], row["sfreq"])
    if row["notch"]:
        steps.append("notched at the mains frequency" if row["notch"] == "mains" else f"notched at {row['notch']} Hz")
    size = f" ({row['size']})" if row["size"] else ""
    checksum = f" (SHA-256 {row['sha256'][:12]}…)" if row["sha256"] else ""
    precision = f", computing in {row['precision']}" if row["precision"] not in (None, "float32") else ""
    return (
        f"“{row['model']}” is {row['architecture']}{size} with {_WEIGHTS[row['weights']]}{checksum}{precision}; "
        f"its input was {_series(steps) if steps else 'not filtered or resampled further'}."
    )


def _montages(results: StudyResults) -> list[str]:
    sql = """
        SELECT dataset, montage_family, kind, list_sort(list(DISTINCT n_channels))
        FROM montages WHERE study = ? AND kind <> 'full' AND n_channels IS NOT NULL GROUP BY ALL ORDER BY ALL
    """
    return [
        f"On “{dataset}”, “{family}” has {_series(counts, 'or')} channels: {_MONTAGE_KINDS[kind]}."
        for dataset, family, kind, counts in results.snapshot.rows(sql, [results.study])
    ]


def _grid(grid: Row) -> Iterator[str]:
    models, datasets = (_series(f"“{name}”" for name in grid[axis]) for axis in ("model", "dataset"))
    opening = f"For {models} on {datasets},"
    if grid.get("pooling"):
        opening += f" with {_series(grid['pooling'], 'or')} pooling,"
    if grid["measure"] == "similarity":
        yield (
            f"{opening} embeddings under each montage were compared with those under the full cap, on each "
            f"participant's first {_count(grid['segments_per_label'], 'segment')} of each label."
        )
        return
    weighted = "class-weighted " * (grid["class_weight"] == "balanced")
    if grid["measure"] == "probe":
        probe = grid["probe"]
        penalty = (
            f"C chosen from {_series(probe['c'])} by validation AUROC" if probe["c"][1:] else f"C = {probe['c'][0]:g}"
        )
        yield (
            f"{opening} a {weighted}L2 logistic regression was fitted to {'standardised ' * probe['standardize']}"
            f"frozen embeddings, with {penalty}."
        )
    else:
        training, rate = grid["training"], grid["learning_rate"]
        yield (
            f"{opening} whole networks were trained with AdamW on the {weighted}cross-entropy (weight decay "
            f"{training['weight_decay']:g}, gradient norm clipped at {training['clip_norm']:g}) for at most "
            f"{training['max_batches']:,} batches of {training['batch_size']}. The validation loss was checked every "
            f"{training['evaluate_every']:,} batches with a patience of {training['patience']}, and the best weights "
            "were restored."
        )
        if isinstance(rate, dict):
            yield f"The learning rate was chosen from {_series(rate['tune'])} by validation loss."
        elif rate:
            yield f"The learning rate was {_series(rate, 'or')}."
        else:
            yield "The learning rate was the model's own, by default 0.001."
        if grid["augmentation"] != ["none"]:
            yield f"Augmentation of the training batches was {_series(grid['augmentation'], 'or')}."
    if (grid["n_participants"], grid["n_segments"]) != ([0], [0]):
        n, m = (_series([count or "all" for count in grid[axis]], "or") for axis in ("n_participants", "n_segments"))
        sampling = _series(grid["sampling"], "or")
        yield (
            f"The training sets asked for had {n} participants with {m} segments each ({sampling} sampling, "
            f"{grid['draw']} draws)."
        )
    if grid["missing"] != ["omit"]:
        yield f"Channels outside a montage were {_series((_REMEDIES[name] for name in grid['missing']), 'or')}."
    if "shuffled_labels" in grid["control"]:
        yield "A control was fitted to shuffled labels."
    yield f"Each condition had {_count(len(grid['split_seed']), 'split')} and {_count(len(grid['seed']), 'seed')}."


def _statistics(results: StudyResults) -> list[str]:
    if all(grid["measure"] == "similarity" for grid in results.spec["grids"].values()):
        return []
    return [
        "Standard errors are over seeds and splits.",
        f"Intervals ({100 * results.spec['advice']['confidence']:g}%) combine a leave-one-participant-out jackknife "
        "over test participants with the spread over seeds: Student's t with Satterthwaite's degrees of freedom for "
        "differences, and Wilson's interval at the same precision for scores.",
        "Differences are paired by participant and seed. Their p-values are corrected by Holm's method; their "
        "intervals are not.",
    ]


def _software(results: StudyResults) -> list[str]:
    versions = [f"{package} {version}" for package, version in results.snapshot.versions(results.study).items()]
    return [f"Results were computed with {'; '.join(versions)}."] if versions else []
