"""The five self-paced regularisers, which turn losses into sample weights.

Each has a convex penalty ``f``, and gives the ``s`` in [0, 1] that minimises ``s · loss + f(s)``.
A loss of 0 gets weight 1, and a loss of at least the *age* (λ) gets weight 0. Equation numbers
are those of Liu et al. (2022). In a training loop of your own::

    weights = LinearWeighting().weights(losses, age=np.quantile(losses, 0.8))
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from splkit._estimator import parameters
from splkit._estimator.inputs import as_floats, require_non_negative
from splkit._estimator.messages import brief
from splkit._typing import Vector


class Regularizer(ABC):
    """The base class. A subclass states its formulas for an age of 1, and other ages scale them."""

    @abstractmethod
    def unit_penalty(self, weights: Vector) -> Vector:
        """Return each weight's penalty at an age of 1."""

    @abstractmethod
    def unit_weights(self, losses: Vector) -> Vector:
        """Return the minimising weights, at an age of 1, of losses in [0, 1)."""

    def penalty(self, weights: Any, age: float) -> float:
        """Return the summed penalty ``f(s; λ)`` of weights in [0, 1]."""
        weights = as_floats(weights, "weights")
        if not ((weights >= 0) & (weights <= 1)).all():
            raise ValueError("weights must lie between 0 and 1.")
        return parameters.positive("age", age) * float(self.unit_penalty(weights).sum())

    def weights(self, losses: Any, age: float) -> Vector:
        """Return the weight ``s*`` of each loss, in an array of the same shape."""
        losses, age = as_floats(losses, "losses"), parameters.positive("age", age)
        require_non_negative(losses, "losses")
        weights, selected = np.zeros(losses.shape), losses < age
        with np.errstate(under="ignore"):
            weights[selected] = np.clip(self.unit_weights(losses[selected] / age), 0, 1)
        return weights

    def latent_loss(self, losses: Any, age: float) -> Vector:
        """Return the integral of the weight from 0 to each loss (Eq. 11).

        This is the concave, bounded loss that alternating between weights and model minimises.
        """
        weights = self.weights(losses, age)
        penalties = self.unit_penalty(weights) - self.unit_penalty(np.ones(1))[0]
        return weights * as_floats(losses, "losses") + age * penalties

    def paced(self, n_selected: float, n_rows: float) -> "Regularizer":
        """Return the regulariser for a stage that selects so many rows. Most stay as they are."""
        return self


@dataclass(frozen=True)
class HardWeighting(Regularizer):
    """Weight 1 below the age, and 0 from there on. The penalty is ``−λ s``.

    Examples
    --------
    >>> from splkit.self_paced import HardWeighting
    >>> HardWeighting().weights([0.1, 1.0, 3.0], age=2).round(2).tolist()
    [1.0, 1.0, 0.0]
    """

    def unit_penalty(self, weights: Vector) -> Vector:
        return -weights

    def unit_weights(self, losses: Vector) -> Vector:
        return np.ones_like(losses)


@dataclass(frozen=True)
class LinearWeighting(Regularizer):
    """Weights that fall in a straight line (Eqs. 2 and 3). The penalty is ``λ (s²/2 − s)``.

    Examples
    --------
    >>> from splkit.self_paced import LinearWeighting
    >>> LinearWeighting().weights([0.1, 1.0, 3.0], age=2).round(2).tolist()
    [0.95, 0.5, 0.0]
    """

    def unit_penalty(self, weights: Vector) -> Vector:
        return weights**2 / 2 - weights

    def unit_weights(self, losses: Vector) -> Vector:
        return 1 - losses


@dataclass(frozen=True)
class LogarithmicWeighting(Regularizer):
    """Weights that fall with the logarithm of the loss (Eqs. 4 and 5).

    The paper ties ``zeta`` to the age, as ``1 − λ``, and so needs an age below 1. Here the losses
    are rescaled until the age is ``1 − zeta``, which leaves the paper's case unchanged.

    Parameters
    ----------
    zeta : float between 0 and 1, default 0.5
        Near 1 the weights fall in a straight line, and near 0 they drop at once.

    Examples
    --------
    >>> from splkit.self_paced import LogarithmicWeighting
    >>> LogarithmicWeighting().weights([0.1, 1.0, 3.0], age=2).round(2).tolist()
    [0.93, 0.42, 0.0]
    """

    zeta: float = 0.5

    def __post_init__(self) -> None:
        _require_fraction("zeta", self.zeta)

    def unit_penalty(self, weights: Vector) -> Vector:
        zeta = self.zeta
        return (zeta * weights - zeta**weights / math.log(zeta)) / (1 - zeta)

    def unit_weights(self, losses: Vector) -> Vector:
        return 1 + np.log1p(losses * (1 - self.zeta) / self.zeta) / math.log(self.zeta)


@dataclass(frozen=True)
class MixtureWeighting(Regularizer):
    """Weight 1 up to ``plateau`` times the age, then falling as 1 / loss (Eqs. 6 and 7).

    Parameters
    ----------
    plateau : float between 0 and 1, default 1/6
        The share of the age up to which a loss keeps its full weight.

    Examples
    --------
    >>> from splkit.self_paced import MixtureWeighting
    >>> MixtureWeighting().weights([0.1, 1.0, 3.0], age=2).round(2).tolist()
    [1.0, 0.2, 0.0]
    """

    plateau: float = 1 / 6

    def __post_init__(self) -> None:
        _require_fraction("plateau", self.plateau)

    @property
    def _zeta(self) -> float:
        return self.plateau / (1 - self.plateau)

    def unit_penalty(self, weights: Vector) -> Vector:
        return -self._zeta * np.log(weights + self._zeta)

    def unit_weights(self, losses: Vector) -> Vector:
        return np.where(
            losses <= self.plateau, 1, self._zeta / np.maximum(losses, self.plateau) - self._zeta
        )


@dataclass(frozen=True)
class AdaptiveMixtureWeighting(Regularizer):
    """Weight 1 up to ``plateau`` times the age, then falling as a power (Eqs. 8 and 17).

    In the paper's symbols, ``α₂ = plateau · λ`` and ``α₁ = λ − α₂``. A large ``beta`` is nearly
    hard weighting, 2 is a straight line, and near 1 only the plateau has weight.

    Parameters
    ----------
    beta : float above 1, default 2.0
        Sets the power. Inside a classifier, the pace chooses it at each stage.
    plateau : float between 0 and 1, default 1/6
        The share of the age up to which a loss keeps its full weight.

    Examples
    --------
    >>> from splkit.self_paced import AdaptiveMixtureWeighting
    >>> AdaptiveMixtureWeighting(beta=3).weights([0.1, 1.0, 3.0], age=2).round(2).tolist()
    [1.0, 0.77, 0.0]
    """

    beta: float = 2.0
    plateau: float = 1 / 6

    def __post_init__(self) -> None:
        _require_fraction("plateau", self.plateau)
        if parameters.number("beta", self.beta) <= 1:
            raise ValueError(f"beta must be above 1; got {self.beta!r}.")

    def unit_penalty(self, weights: Vector) -> Vector:
        return (1 - self.plateau) * weights**self.beta / self.beta - weights

    def unit_weights(self, losses: Vector) -> Vector:
        return np.minimum((1 - losses) / (1 - self.plateau), 1) ** (1 / (self.beta - 1))

    def paced(self, n_selected: float, n_rows: float) -> "AdaptiveMixtureWeighting":
        """Return this regulariser with the ``beta`` of Eq. 22, which falls as rows are selected."""
        parameters.number("n_selected", parameters.positive("n_selected", n_selected), 0, n_rows)
        return replace(self, beta=math.tan((1 - n_selected / (2 * n_rows + 1)) * math.pi / 2))


BUILT_IN: dict[str, type[Regularizer]] = {
    "hard": HardWeighting,
    "linear": LinearWeighting,
    "logarithmic": LogarithmicWeighting,
    "mixture": MixtureWeighting,
    "adaptive": AdaptiveMixtureWeighting,
}


def resolve(regularizer: Any) -> Any:
    """Return the regulariser of a name, or the user's own object if it can give weights."""
    if isinstance(regularizer, str):
        return BUILT_IN[parameters.choice("regularizer", regularizer, BUILT_IN)]()
    if isinstance(regularizer, type) or not callable(getattr(regularizer, "weights", None)):
        raise TypeError(
            f"regularizer must be one of {list(BUILT_IN)}, or an object with a method "
            f"weights(losses, age); got {brief(regularizer)}."
        )
    return regularizer


def _require_fraction(name: str, value: Any) -> None:
    if not 0 < parameters.number(name, value) < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1; got {value!r}.")
