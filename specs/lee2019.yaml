# The motor-imagery half of Steglich et al., "Representational and Functional Robustness to Electrode Montages
# in EEG Foundation Models".
# Data: Lee et al. 2019, doi:10.5524/100542, as GigaDB serves it or as MOABB has downloaded it.

datasets:
  imagery: &imagery
    root: ${EEG_DATA}/lee2019
    origin: lee2019
    pattern: "**/sess{session}_subj{participant}_EEG_MI.mat"   # all 54; the paper does not say which 52 it used
    select: {session: ["01", "02"]}
    arrays:   # the offline run: 100 trials a day
      variable: EEG_MI_train.x
      onsets: EEG_MI_train.t
      labels: EEG_MI_train.y_dec
      sfreq: 1000
      channels: [Fp1, Fp2, F7, F3, Fz, F4, F8, FC5, FC1, FC2, FC6, T7, C3, Cz, C4, T8, TP9, CP5, CP1, CP2, CP6, TP10,
                 P7, P3, Pz, P4, P8, PO9, O1, Oz, O2, PO10, FC3, FC4, C5, C1, C2, C6, CP3, CPz, CP4, P1, P2, POz,
                 FT9, FTT9h, TTP7h, TP7, TPP9h, FT10, FTT10h, TPP8h, TP8, TPP10h, F9, F10, AF7, AF3, AF4, AF8, PO3, PO4]
    unit: uV
    mains: 60
    layout: standard_1005
    labels: {events: {"1": right, "2": left}}
    segments: {length: 4}
    split: {by: trial, ratios: [2, 1, 1]}
    reference: full_average
  imagery_20_regions: {<<: *imagery, regions: 20}

models:   # the authors' checkpoints, each with its own rate and band; the study used no notch
  singlem: {preprocess: {notch: null}}
  cbramod: {preprocess: {notch: null}}
  luna: {preprocess: {notch: null}}
  reve: {preprocess: {notch: null, normalize: recording}}   # REVE's own z-score, which spans the test trials too

montages:
  cap32: {channels: lee2019-32}   # our subsets; the paper does not list its own
  cap16: {channels: lee2019-16}
  even: {sample: &counts [10, 14, 18, 22, 26, 30, 34, 38, 42, 46, 50, 54, 58, 62], seed: 0}
  even_again: {sample: *counts, seed: 1}

grids:
  # AUROC within each montage, by pooling.
  within: &within
    measure: probe
    dataset: imagery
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
    dataset: imagery
    model: [singlem, cbramod, reve]
    pooling: roi
    montage: [even, even_again]
    segments_per_label: 3
  similarity_luna: {<<: *similarity, model: luna, pooling: concat}
  similarity_attention: {<<: *similarity, model: reve, pooling: attention}

  # The control with 20 regions.
  within_20_regions: {<<: *within, dataset: imagery_20_regions, pooling: roi}
  transfer_20_regions: {<<: *transfer, dataset: imagery_20_regions, pooling: roi}
  similarity_20_regions: {<<: *similarity, dataset: imagery_20_regions, montage: even}

report: {cka: plain}
