# The design of Steglich et al., "Representational and Functional Robustness to Electrode Montages
# in EEG Foundation Models", on data that anyone can download.
# Data: PhysioNet's eegmmidb (Schalk et al. 2004, doi:10.13026/C28G6P, ODC-By 1.0), fetched by MNE.
# For a copy of your own, add `root` to `eyes`.

datasets:
  eyes: &eyes
    source: eegbci
    select: {task: [eyes_open, eyes_closed]}
    labels: {field: task, map: {eyes_open: open, eyes_closed: closed}}
    segments: {length: 4, max_per_label: 5}
    split: {by: participant, ratios: [2, 1, 1]}
    layout: standard_1005
    mains: 60
    reference: full_average
  hands:   # cued left or right: eye movement towards the cue may carry it
    <<: *eyes
    select: {task: left_right_imagery}
    labels: {events: {T1: left, T2: right}}
    segments: {length: 4, max_per_event: 1}
    split: {by: trial, ratios: [2, 1, 1]}

models:   # the authors' checkpoints, each with its own rate and band; the study used no notch
  singlem: {preprocess: {notch: null}}
  cbramod: {preprocess: {notch: null}}
  luna: {preprocess: {notch: null}}
  reve: {preprocess: {notch: null}}

montages:
  cap32: {like: biosemi32}
  cap16: {like: biosemi16}
  even: {sample: &counts [10, 16, 22, 28, 34, 40, 46, 52, 58, 64], seed: 0}
  even_again: {sample: *counts, seed: 1}

grids:
  # AUROC within each montage, by pooling.
  within: &within
    measure: probe
    dataset: [eyes, hands]
    model: [singlem, cbramod, reve]
    pooling: [concat, roi, channel_mean]
    train_montage: &caps [full, cap32, cap16]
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
    dataset: [eyes, hands]
    model: [singlem, cbramod, reve]
    pooling: roi
    montage: [even, even_again]
    segments_per_label: 3
  similarity_luna: {<<: *similarity, model: luna, pooling: concat}
  similarity_attention: {<<: *similarity, model: reve, pooling: attention}

report: {cka: plain}
