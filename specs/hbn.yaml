# The resting-state half of Steglich et al., "Representational and Functional Robustness to Electrode Montages
# in EEG Foundation Models".
# Data: a release of HBN-EEG in BIDS, such as OpenNeuro's ds005505 (Shirazi et al. 2024, CC BY-SA 4.0).

datasets:
  rest: &rest
    source: bids
    root: ${EEG_DATA}/hbn
    origin: hbn
    select: {task: RestingState}
    sample_participants: {n: 100, seed: 0}   # the paper does not list its 100
    layout: GSN-HydroCel-128   # which leaves out the reference, Cz
    bad_channels: interpolate   # our choice
    bad_files: exclude
    prefilter: {band: [0.5, 50], sfreq: 100}
    quality: {clip: 500, max_fraction: 0.05}
    labels: {events: {instructed_toOpenEyes: open, instructed_toCloseEyes: closed}}
    segments: {length: 4, max_per_event: 1, max_per_label: 5}
    split: {by: participant, ratios: [2, 1, 1]}
    reference: full_average
  rest_20_regions: {<<: *rest, regions: 20}

models:   # the authors' checkpoints, each with its own rate and band; the study used no notch
  singlem: {preprocess: {notch: null}}
  cbramod: {preprocess: {notch: null}}
  luna: {preprocess: {notch: null}}
  reve: {preprocess: {notch: null}}

montages:
  net64: {like: GSN-HydroCel-64_1.0}
  net32: {like: GSN-HydroCel-32}
  even: {sample: &counts [10, 20, 30, 40, 50, 60, 70, 80, 90, 100, 110, 120, 128], seed: 0}
  even_again: {sample: *counts, seed: 1}

grids:
  # AUROC within each montage, by pooling.
  within: &within
    measure: probe
    dataset: rest
    model: [singlem, cbramod, reve]
    pooling: [concat, roi, channel_mean]
    train_montage: &caps [full, net64, net32]
    class_weight: none
    split_seed: 0..9
  within_luna: {<<: *within, model: luna, pooling: concat}
  within_attention: {<<: *within, model: reve, pooling: attention}

  # Fit under N channels and test under M.
  transfer: &transfer
    <<: *within
    pooling: [roi, channel_mean]
    test_montage: *caps
    evaluation: [held_out, matched]
    split_seed: 0..2
  transfer_luna: {<<: *transfer, model: luna, pooling: concat}
  transfer_attention: {<<: *transfer, model: reve, pooling: attention}

  # How far embeddings move, for two seeds of the spatial sampling.
  similarity: &similarity
    measure: similarity
    dataset: rest
    model: [singlem, cbramod, reve]
    pooling: roi
    montage: [even, even_again]
    segments_per_label: 3
  similarity_luna: {<<: *similarity, model: luna, pooling: concat}
  similarity_attention: {<<: *similarity, model: reve, pooling: attention}

  # The control with 20 regions.
  within_20_regions: {<<: *within, dataset: rest_20_regions, pooling: roi}
  transfer_20_regions: {<<: *transfer, dataset: rest_20_regions, pooling: roi}
  similarity_20_regions: {<<: *similarity, dataset: rest_20_regions, montage: even}

report: {cka: plain}
