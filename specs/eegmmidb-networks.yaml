# Do mAtt and LaBraM learn from real EEG? The task and data of eegmmidb-scaling.yaml (Schalk et al. 2004,
# doi:10.13026/C28G6P, ODC-By 1.0), with all 32 training participants. LaBraM starts from random weights.

datasets:
  cued_left_or_right:
    root: ${EEG_DATA}/eegmmidb-19ch
    origin: eegmmidb
    pattern: "{participant}/*R{run}.edf"
    labels: {events: {T1: left, T2: right}}
    segments: {length: 2, max_per_event: 1}
    split: {by: participant, ratios: [4, 1, 1]}
    reference: full_average

models:
  matt: {}
  labram: {weights: random, learning_rate: 0.0003}

montages:
  beside_the_eye: {channels: F7}

grids:
  matt:
    measure: train
    dataset: cued_left_or_right
    model: matt
    training: {max_batches: 300, evaluate_every: 50}
  labram:
    measure: train
    dataset: cued_left_or_right
    model: labram
    training: {max_batches: 300, batch_size: 32, evaluate_every: 50}
  labram_one_channel:
    measure: train
    dataset: cued_left_or_right
    model: labram
    train_montage: beside_the_eye
    split_seed: 1..5
    training: {max_batches: 100, batch_size: 32, evaluate_every: 25}
