"""The `simulate` key of a dataset: a cohort whose right answer is known."""

from eegframe.spec.fields import Count, Section, Seed


class Simulation(Section):
    """A seeded cohort with a focal class effect."""

    n_participants: Count = 24
    """The size of the cohort."""
    seed: Seed = 0
    """Decides every recording."""
