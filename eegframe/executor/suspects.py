"""Finding out which task kills its worker.

One death proves nothing: the worker may have been killed from outside, or for the memory that its neighbours took. So
the tasks that it was running are put off until the rest is done, and then retried with no other worker beside them:
first in halves, then one by one. Only a task that kills a worker there, in a batch of its own, is guilty.
"""

import numpy as np


class Suspects:
    """
    Attributes
    ----------
    waiting, guilty
        Marks the tasks that are to be retried, and those that are not to run again.
    """

    def __init__(self, n_tasks: int) -> None:
        self.waiting, self.guilty = np.zeros(n_tasks, bool), np.zeros(n_tasks, bool)
        self._limits = np.zeros(n_tasks, int)  # 0 until a task is suspected

    def narrowed(self, limits: np.ndarray) -> np.ndarray:
        """Return the largest batch for each task, given what it is for tasks under no suspicion."""
        return np.where(self._limits > 0, np.minimum(self._limits, limits), limits)

    def judge(self, batch: list[int], unfinished: list[int], *, retried: bool) -> bool:
        """Note that a worker died in a batch, and tell whether its one task is thereby guilty."""
        if retried and len(batch) == 1:
            self.waiting[batch], self.guilty[batch] = False, True
            return True
        self.waiting[unfinished] = True
        self._limits[unfinished] = np.where(self._limits[unfinished] > 0, 1, -(-len(unfinished) // 2))
        return False
