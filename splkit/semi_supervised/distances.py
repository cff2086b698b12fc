"""The distances that ``metric="auto"`` stands for."""

from dataclasses import replace

import numpy as np

from splkit._estimator.sparse import Csr, Features
from splkit._jit.threads import Team
from splkit._typing import Mask
from splkit.data.scaling import Scaler, learnt_scalers

_SAMPLED_ROWS = 1000
# Rows of length 1 must have this variance, shared among about this many columns.
_LEAST_VARIANCE, _FEWEST_SHARING = 0.03, 12
_FEW_AXES = 2


def graph_scalers(
    X: Features, scale: bool | str, indicators: Mask | None, team: Team
) -> list[Scaler]:
    """Return MKDPD's scalers onto the principal axes.

    They draw the rows' lengths together, and less so among very few axes. In a plane, that would
    close the gap between two rings.
    """
    scalers = learnt_scalers(X, scale, indicators, team)
    return [
        replace(each, bend=each.bend * (1 + (_FEW_AXES / each.width(X.shape[1])) ** 2))
        for each in scalers
    ]


def resembles_text(X: Features) -> bool:
    """Say whether most cells are zero, and the rows' directions vary along many columns.

    In a table of dummy variables beside an amount, the amount alone would set the direction.
    """
    sample = X[:_SAMPLED_ROWS]
    sample = sample if isinstance(sample, Csr) else Csr.from_dense(sample)
    if not 0 < len(sample.values) < len(sample) * sample.width / 2:
        return False
    values, owners = sample.values / np.abs(sample.values).max(), sample.owners()
    lengths = np.sqrt(np.bincount(owners, values**2))
    values /= np.where(lengths > 0, lengths, 1)[owners]
    means, squares = (np.bincount(sample.columns, x) / len(sample) for x in (values, values**2))
    variances = squares - means**2
    total = variances.sum()
    return bool(total > _LEAST_VARIANCE and total**2 > _FEWEST_SHARING * (variances @ variances))
