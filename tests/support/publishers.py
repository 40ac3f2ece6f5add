"""Miniatures of the public datasets, laid out as their publishers do."""

import json
import shutil

import numpy as np
import scipy.io

from tests.support.recordings import noise, write

TEN_TWENTY = [
    "FP1",
    "FP2",
    "F3",
    "F4",
    "C3",
    "C4",
    "P3",
    "P4",
    "O1",
    "O2",
    "F7",
    "F8",
    "T3",
    "T4",
    "T5",
    "T6",
    "FZ",
    "CZ",
    "PZ",
]
LEE = [
    "Fp1",
    "Fp2",
    "F7",
    "F3",
    "Fz",
    "F4",
    "F8",
    "FC5",
    "FC1",
    "FC2",
    "FC6",
    "T7",
    "C3",
    "Cz",
    "C4",
    "T8",
    "TP9",
    "CP5",
    "CP1",
    "CP2",
    "CP6",
    "TP10",
    "P7",
    "P3",
    "Pz",
    "P4",
    "P8",
    "PO9",
    "O1",
    "Oz",
    "O2",
    "PO10",
    "FC3",
    "FC4",
    "C5",
    "C1",
    "C2",
    "C6",
    "CP3",
    "CPz",
    "CP4",
    "P1",
    "P2",
    "POz",
    "FT9",
    "FTT9h",
    "TTP7h",
    "TP7",
    "TPP9h",
    "FT10",
    "FTT10h",
    "TPP8h",
    "TP8",
    "TPP10h",
    "F9",
    "F10",
    "AF7",
    "AF3",
    "AF4",
    "AF8",
    "PO3",
    "PO4",
]
STAGES = ["wake", "nonrem1", "nonrem2", "nonrem3", "rem"]


def tuab(root):
    """Twelve training and four test participants. The first has a second, abnormal, recording in an older layout."""
    extras = ["A1", "A2", "ROC", "LOC", "EKG1", "T1", "T2", "26"]
    labels = [f"EEG {name}-REF" for name in TEN_TWENTY + extras] + ["PHOTIC-REF", "IBI", "BURSTS", "SUPPR"]
    names = [
        f"{'train' if number < 12 else 'eval'}/{('normal', 'abnormal')[number % 2]}/01_tcp_ar/aaaaaa{letter}s_s001_t000"
        for number, letter in enumerate("abcdefghijklmnop")
    ] + ["train/abnormal/01_tcp_ar/000/aaaaaaas/s002_2012_01_01/aaaaaaas_s002_t001"]
    for seed, name in enumerate(names):
        sfreq = 256 if seed == 3 else 250
        write(root / "edf" / f"{name}.edf", noise(seed, len(labels), 40, sfreq), labels, sfreq)


def caueeg(root):
    """Ten recordings, of which the no-overlap benchmark lists nine."""
    labels = [f"{name.replace('FP', 'Fp')}-AVG" for name in TEN_TWENTY] + ["EKG", "Photic"]
    classes = ["Normal", "MCI", "Dementia"]
    rows = []
    for number in range(10):
        write(root / "signal" / "edf" / f"{number + 1:05}.edf", noise(number, 21, 10, 200), labels, 200)
        label = {"class_name": classes[number % 3], "class_label": number % 3}
        rows.append({"serial": f"{number + 1:05}", "age": 70 + number, "symptom": ["mci", "mci_amnestic"], **label})
    task = {"task_name": "CAUEEG-Dementia benchmark", "class_label_to_name": classes}
    task |= {"class_name_to_label": {name: label for label, name in enumerate(classes)}}
    task |= {"train_split": rows[:3], "validation_split": rows[3:6], "test_split": rows[6:9]}
    (root / "dementia-no-overlap.json").write_text(json.dumps(task))


def challenge2018(root, real_header):
    """Four nights of 150 s under the real header. The signal is a MATLAB 4 file, whose header has 24 bytes."""
    n_times, names = 30_000, [f"tr03-{number:04}" for number in range(4)]
    for seed, name in enumerate(names):
        folder = root / "training" / name
        folder.mkdir(parents=True)
        header = real_header.read_text().replace("tr03-0005", name).replace("5147000", str(n_times))
        (folder / f"{name}.hea").write_text(header)
        scipy.io.savemat(folder / f"{name}.mat", {"val": noise(seed, 13, 150, 200).astype(np.int16)}, format="4")
        masks = {stage: np.arange(n_times) // 6000 == place for place, stage in enumerate(STAGES)}
        data = {"arousals": np.zeros(n_times), "sleep_stages": masks | {"undefined": np.zeros(n_times, bool)}}
        scipy.io.savemat(folder / f"{name}-arousal.mat", {"data": data}, do_compression=True)
    rows = [f"{name},{'MF'[number % 2]},{30 + 9 * number}" for number, name in enumerate([*names, "te03-0024"])]
    (root / "age-sex.csv").write_text("\n".join(["Record,Sex,Age", *rows]))


def hbn(root, real_sidecars, sfreq=105):
    """The real sidecars of three participants, with signal at a lower rate. The reference, Cz, is zero."""
    root.mkdir()
    shutil.copyfile(real_sidecars / "participants.tsv", root / "participants.tsv")
    labels = [*(f"E{number}" for number in range(1, 129)), "Cz"]
    for seed, person in enumerate(sorted(real_sidecars.glob("sub-*"))[1:]):
        folder = root / person.name / "eeg"
        folder.mkdir(parents=True)
        for sidecar in (person / "eeg").iterdir():
            shutil.copyfile(sidecar, folder / sidecar.name)
        last_event = (folder / f"{person.name}_task-RestingState_events.tsv").read_text().splitlines()[-1]
        microvolts = noise(seed, 129, float(last_event.split()[0]) + 1, sfreq)
        microvolts[-1] = 0
        write(folder / f"{person.name}_task-RestingState_eeg.set", microvolts, labels, sfreq)
        write(folder / f"{person.name}_task-ThePresent_eeg.set", microvolts[:, :500], labels, sfreq)


def lee2019(root):
    """One participant's two days, with four offline trials each. Returns the files."""
    paths = []
    for session in (1, 2):
        runs = {
            f"EEG_MI_{phase}": {
                "x": noise(10 * session + seed, 62, seconds, 1000).T.astype(np.float32),
                "t": np.array([501, 4701, 8901, 13101])[: seconds // 4],
                "y_dec": np.array([1, 2, 2, 1])[: seconds // 4],
                "fs": 1000,
                "class": np.array([["1", "right"], ["2", "left"]], dtype=object),
                "chan": np.array(LEE, dtype=object),
                "EMG": np.zeros((1000 * seconds, 2)),
                "EMG_index": np.array(["EMG1", "EMG2"], dtype=object),
            }
            for seed, (phase, seconds) in enumerate({"train": 18, "test": 9}.items())
        }
        paths.append(root / f"session{session}" / "s1" / f"sess{session:02}_subj01_EEG_MI.mat")
        paths[-1].parent.mkdir(parents=True)
        scipy.io.savemat(paths[-1], runs)
    return paths
