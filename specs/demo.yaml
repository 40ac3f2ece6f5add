# A simulated cohort with a known answer: the class effect lies at C3, and differs between participants.
# Run it with `eegframe run demo`.

datasets:
  cohort:
    source: simulated
    simulate: {n_participants: 48, n_trials: 24, trial_length: 2, site: C3, effect: 1, shift: 0.3}
    layout: standard_1005
    segments: {length: 2}

models:
  bandpower: {}
  tcn: {}

montages:
  even: {sample: [4, 8, 12]}

grids:
  montages:
    measure: probe
    dataset: cohort
    model: bandpower
    train_montage: [full, even]
    test_montage: [full, even]
    evaluation: [held_out, matched]
    split_seed: 0..2
  geometry:
    measure: similarity
    dataset: cohort
    model: bandpower
    montage: even
  recruitment:
    measure: probe
    dataset: cohort
    model: bandpower
    n_participants: [3, 6, 12, 24]
    n_segments: [6, 12, 24]
    seed: 0..4
  scaling:
    measure: train
    dataset: cohort
    model: tcn
    n_participants: [3, 24]
    n_segments: [6, 24]
    seed: 0..1
    training: {max_batches: 100, batch_size: 32, evaluate_every: 25}
