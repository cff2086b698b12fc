"""The density that nearest neighbours imply, and the kernel widths that density sets."""

from splkit._jit.policy import compiled
from splkit._typing import Indexes, Vector


@compiled
def fill_degrees(neighbors: Indexes, degrees: Vector) -> None:
    """Count, for each row, the rows that it lists or that list it."""
    degrees[:] = neighbors.shape[1]
    for row in range(len(neighbors)):
        for listed in neighbors[row]:
            mutual = False
            for other in neighbors[listed]:
                mutual |= other == row
            degrees[listed] += not mutual


@compiled
def fill_inverses(values: Vector, scale: float, inverses: Vector) -> None:
    """Write ``scale / values``: densities from radii, or widths from densities."""
    for row in range(len(values)):
        inverses[row] = scale / values[row]
