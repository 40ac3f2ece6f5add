# Cued left or right across participants: PhysioNet's eegmmidb (Schalk et al. 2004, doi:10.13026/C28G6P, ODC-By 1.0),
# 48 participants on the 19 channels of the 10-20 system. EEG_DATA names the folder that holds your copy.
# Eye movement towards the cue probably carries the task, so it also runs without the frontal channels.

datasets:
  cued_left_or_right:
    root: ${EEG_DATA}/eegmmidb-19ch
    origin: eegmmidb
    pattern: "{participant}/*R{run}.edf"
    layout: standard_1005
    labels: {events: {T1: left, T2: right}}
    segments: {length: 2, max_per_event: 1}
    split: {by: participant, ratios: [4, 1, 1]}

models:
  tcn: {}

montages:
  no_frontal: {channels: [T7, C3, Cz, C4, T8, P7, P3, Pz, P4, P8, O1, O2]}

grids:
  scaling: &scaling
    measure: train
    dataset: cued_left_or_right
    model: tcn
    n_participants: [4, 8, 16, 32]
    n_segments: [10, 20, 45]
    seed: 0..4
    training: {max_batches: 300, evaluate_every: 25}
  without_frontal:
    <<: *scaling
    train_montage: no_frontal
    n_segments: 45
