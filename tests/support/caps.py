"""The caps of the published studies."""

from eegframe.montages.channel_sets import channel_sets
from eegframe.montages.layouts import load_layout, make_cap

EEGBCI_LABELS = (  # noqa: SIM905
    "Fc5. Fc3. Fc1. Fcz. Fc2. Fc4. Fc6. C5.. C3.. C1.. Cz.. C2.. C4.. C6.. Cp5. Cp3. Cp1. Cpz. Cp2. Cp4. Cp6. Fp1. "
    "Fpz. Fp2. Af7. Af3. Afz. Af4. Af8. F7.. F5.. F3.. F1.. Fz.. F2.. F4.. F6.. F8.. Ft7. Ft8. T7.. T8.. T9.. T10. "
    "Tp7. Tp8. P7.. P5.. P3.. P1.. Pz.. P2.. P4.. P6.. P8.. Po7. Po3. Poz. Po4. Po8. O1.. Oz.. O2.. Iz.."
).split()
STUDY_CAPS = ["hydrocel", "lee2019", "eegbci"]


def cap_of(names, layout="standard_1005"):
    return make_cap(names.split() if isinstance(names, str) else names, load_layout(layout))


def study_cap(name):
    if name == "hydrocel":
        return cap_of([f"E{number}" for number in range(1, 129)], "GSN-HydroCel-128")
    if name == "eegbci":
        return cap_of(map(load_layout("standard_1005").find, EEGBCI_LABELS))
    return cap_of(channel_sets()[name])
