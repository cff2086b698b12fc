"""Turn one-vs-one decisions into a score per class."""

from splkit._jit.policy import compiled, hot
from splkit._typing import Indexes, Matrix, Vector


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
def find_champions(decisions: Matrix, n_classes: int, errors: Vector, champions: Indexes) -> None:
    """Write the class that beats every other by more than its row's error, or -1 if none does."""
    for r in range(len(decisions)):
        row, best = decisions[r], 0
        for rival in range(1, n_classes):
            best = best if row[_pair(best, rival, n_classes)] >= 0 else rival
        clear = True
        for rival in range(best):
            clear &= row[_pair(rival, best, n_classes)] < -errors[r]
        for rival in range(best + 1, n_classes):
            clear &= row[_pair(best, rival, n_classes)] > errors[r]
        champions[r] = best if clear else -1


@hot
def _pair(first: int, second: int, n_classes: int) -> int:
    return first * (2 * n_classes - first - 3) // 2 + second - 1
