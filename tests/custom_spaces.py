"""Spaces as a user would write them: `argmax` and nothing else."""

import numpy as np

import cpe


class AtMostTwo(cpe.DecisionSpace):
    def argmax(self, weights):
        mask = np.zeros(len(weights), bool)
        mask[np.argsort(-weights)[:2]] = True
        return mask & (weights > 0)


class ArgmaxOnly(cpe.DecisionSpace):
    """Another space, with all its shortcuts hidden."""

    def __init__(self, inner):
        super().__init__(inner.arms)
        self.inner = inner

    def argmax(self, weights):
        return self.inner.argmax(weights)


class Family(cpe.DecisionSpace):
    """The given sets of the arms 0 to size - 1."""

    def __init__(self, size, sets):
        super().__init__(range(size))
        self.rows = np.array([[arm in chosen for arm in range(size)] for chosen in sets], bool)

    def argmax(self, weights):
        return self.rows[np.argmax(self.rows @ weights)]
