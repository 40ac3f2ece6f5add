"""Find one cap's sites in another, so that a model can read a dataset that it was not fitted on."""

from collections.abc import Sequence

import numpy as np

from eegframe.montages.cap import Cap
from eegframe.montages.layouts import angles, directions
from eegframe.montages.mixing import interpolation_matrix
from eegframe.montages.names import find_channel
from eegframe.montages.sites import is_site

SAME_SITE = 0.2  # radians, about 2 cm


def match_sites(cap: Cap, other: Cap) -> tuple[int | None, ...]:
    """Return the place in `other` of each channel of `cap`, or None where it is absent.

    A 10-05 site goes by its name. A number such as E36 means another site on each net, so such an electrode matches
    the one that is its nearest, if it is that one's nearest too and they lie within `SAME_SITE`.
    """
    apart, rows = angles(directions(cap), directions(other)), []
    for place, name in enumerate(cap.names):
        row = find_channel(name, other.names) if is_site(name) or "-" in name else None
        nearest = int(apart[place].argmin())
        pair = name, other.names[nearest]
        is_numbered = not all(map(is_site, pair)) and "-" not in "".join(pair)
        if row is None and is_numbered and apart[:, nearest].argmin() == place and apart[place, nearest] < SAME_SITE:
            row = nearest
        rows.append(row)
    return tuple(rows)


def site_matrix(cap: Cap, other: Cap, rows: Sequence[int | None], interpolate: bool) -> np.ndarray:
    """Return (n_cap, n_other), which turns the other cap's signal into that at the sites of `cap`.

    An absent site is zero, or is interpolated from all the other cap's electrodes.
    """
    matrix = np.array([np.arange(len(other)) == row for row in rows], float)
    if interpolate and (absent := [place for place, row in enumerate(rows) if row is None]):
        both = Cap(other.names + cap.names, np.r_[other.head, cap.head], np.r_[other.template, cap.template])
        matrix[absent] = interpolation_matrix(both, range(len(other)))[len(other) :][absent]
    return matrix
