"""Turn one-vs-one decisions into a score per class."""

import numpy as np

from splkit._jit.policy import compiled
from splkit._typing import Matrix


@compiled
def tally(decisions: Matrix, margins: bool, scores: Matrix) -> None:
    """Write each class's votes. If ``margins``, add its summed decisions, squeezed into ±1/3."""
    n_classes = scores.shape[1]
    for r in range(len(decisions)):
        row, score = decisions[r], scores[r]
        score[:] = 0
        pair = 0
        for i in range(n_classes if margins else 0):
            margin = score[i]
            for j in range(i + 1, n_classes):
                margin += row[pair]
                score[j] -= row[pair]
                pair += 1
            score[i] = margin / (3 * (abs(margin) + 1))
        pair = 0
        for i in range(n_classes):
            votes = 0
            for j in range(i + 1, n_classes):
                votes += row[pair] >= 0
                score[j] += row[pair] < 0
                pair += 1
            score[i] += votes


@compiled
def fill_narrowest_wins(decisions: Matrix, wins: Matrix) -> None:
    """Write each class's least decision in its own favour, which is negative if it loses any."""
    n_classes = wins.shape[1]
    for r in range(len(decisions)):
        row, least, pair = decisions[r], wins[r], 0
        least[:] = np.inf
        for i in range(n_classes):
            own = least[i]
            for j in range(i + 1, n_classes):
                own, least[j] = min(own, row[pair]), min(least[j], -row[pair])
                pair += 1
            least[i] = own
