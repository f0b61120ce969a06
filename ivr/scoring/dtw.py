"""Dynamic time warping: the cheapest way to lay one sequence of frames along another."""

import numpy as np

from ivr.audio import Floats, Indices
from ivr.audio.compiled import kernel


def frame_distances(first: Floats, second: Floats) -> Floats:
    """(len(first), len(second)) Euclidean distances."""
    squares = first @ (-2 * second.T)
    squares += np.einsum("fd,fd->f", first, first)[:, None]
    squares += np.einsum("fd,fd->f", second, second)
    # Rounding can take the square of a zero distance below zero.
    distances: Floats = np.sqrt(np.maximum(squares, 0, out=squares), out=squares)
    return distances


def warped_distance(costs: Floats, stretch_cost: float = 0.0) -> float:
    """The mean cost of a frame on the best path through (rows, columns) `costs`; infinite if either has no frames."""
    if not costs.size:
        return np.inf
    return float(accumulate(costs, stretch_cost)[-1, -1]) / (sum(costs.shape) - 1)


def warping_path(costs: Floats, stretch_cost: float = 0.0) -> Indices:
    """(steps, 2): the row and the column of each cell on the best path, from the first cell to the last."""
    if not costs.size:
        return np.empty((0, 2), np.intp)
    return _trace(costs, accumulate(costs, stretch_cost), stretch_cost)


@kernel
def accumulate(costs: Floats, stretch_cost: float) -> Floats:
    """The least total cost of reaching each cell from the first, by Sakoe and Chiba's symmetric steps.

    A diagonal step counts its cell twice, so that all paths have the same weight. The other two add `stretch_cost`.
    """
    rows, columns = costs.shape
    stretch = np.float32(stretch_cost)
    totals = np.empty((rows, columns), np.float32)
    for row in range(rows):
        here, cost = totals[row], costs[row]
        if row == 0:
            here[:] = np.inf
            here[0] = cost[0]
        else:
            # The steps from the row above do not depend on each other, so this loop vectorises.
            above = totals[row - 1]
            here[0] = above[0] + stretch + cost[0]
            for column in range(columns - 1):
                step = cost[column + 1]
                here[column + 1] = min(above[column] + step, above[column + 1] + stretch) + step
        left = here[0]
        for column in range(1, columns):
            here[column] = left = min(here[column], left + (stretch + cost[column]))
    return totals


@kernel
def _trace(costs: Floats, totals: Floats, stretch_cost: float) -> Indices:
    row, column = len(costs) - 1, costs.shape[1] - 1
    path = np.zeros((row + column + 1, 2), np.intp)
    step = len(path) - 1
    while row or column:
        path[step, 0], path[step, 1] = row, column
        diagonal = totals[row - 1, column - 1] + costs[row, column] if row and column else np.inf
        above = totals[row - 1, column] + stretch_cost if row else np.inf
        left = totals[row, column - 1] + stretch_cost if column else np.inf
        if row and column and diagonal <= min(above, left):
            row, column = row - 1, column - 1
        elif row and (above <= left or not column):
            row -= 1
        else:
            column -= 1
        step -= 1
    return path[step:]
