"""Quantile regressions in rolling windows on a CPU, by the simplex method.

The best plane passes through as many rows as it has coefficients: its basis. A pivot lets go of one of them, and tilts
the plane about the others for as long as the loss falls, which ends at another row (Barrodale and Roberts, 1973).
Successive windows share nearly all their rows, so each starts from the basis of the last and needs only a few pivots.
"""

import numpy as np

from odni_torch.execution.kernels import kernel

# A place in the basis that no row holds: at the start, or once its row has left the window.
_FREE = -1
# Regressors have unit variance, so a smaller rate is rounding.
_TINY = 1e-9
_PIVOTS_A_COEFFICIENT = 200
_compiled = kernel(fastmath={"reassoc", "contract", "nsz"}, forceinline=False)


@_compiled
def rolling_quantile_regression(
    x: np.ndarray, y: np.ndarray, level: float, window: int, step: int, coefficients: np.ndarray
) -> None:
    """Fill `coefficients` ``[window, regressor]``, for `x` ``[regressor, row]`` and `y` ``[row]``.

    No more rows than regressors may lie on one plane, and a window with collinear regressors gets NaN.
    """
    size = len(x)
    plane, basis, tilts = np.empty(size), np.empty(size, np.int64), np.empty((size, size))
    scratch, queue = np.empty((4, window)), np.empty(window, np.int64)
    solved = False
    for number in range(len(coefficients)):
        first = number * step
        for place in range(size):
            if not solved:
                plane[place] = 0
                for other in range(size):
                    tilts[place, other] = place == other
            stays = solved and basis[place] >= step
            basis[place] = basis[place] - step if stays else _FREE
        solved = _descend(x, y, first, level, plane, basis, tilts, scratch, queue)
        for place in range(size):
            coefficients[number, place] = plane[place] if solved else np.nan


@_compiled
def _descend(
    x: np.ndarray,
    y: np.ndarray,
    first: int,
    level: float,
    plane: np.ndarray,
    basis: np.ndarray,
    tilts: np.ndarray,
    scratch: np.ndarray,
    queue: np.ndarray,
) -> bool:
    """Pivot until `plane` is the best for the window that begins at row `first`; false if none is.

    ``tilts[place]`` is the change of coefficients that lifts the plane by 1 at that row of the basis, and leaves
    it where it is at the others.
    """
    size, window = len(x), len(queue)
    # For each row: how far it is from the plane; 1 above, -1 below and 0 in the basis; how fast the plane nears it.
    distance, side, rate, arrival = scratch[0], scratch[1], scratch[2], scratch[3]
    _heights(x, first, plane, rate)
    for row in range(window):
        residual = y[first + row] - rate[row]
        distance[row], side[row] = abs(residual), 1.0 if residual >= 0 else -1.0
    for row in basis:
        if row != _FREE:
            side[row] = 0
    # The rate at which the loss of the rows outside the basis falls as each coefficient grows.
    gain = np.empty(size)
    for regressor in range(size):
        values, total = x[regressor, first : first + window], 0.0
        for row in range(window):
            total += values[row] * (abs(side[row]) * (level - 0.5) + side[row] / 2)
        gain[regressor] = total

    for _pivot in range(_PIVOTS_A_COEFFICIENT * size):
        place, way, fall = _steepest(gain, basis, tilts, level)
        if place < 0:
            return True
        _heights(x, first, tilts[place], rate)
        for row in range(window):
            rate[row] *= way * side[row]
        reached = _line_search(distance, rate, fall, arrival, queue)
        if reached == 0:
            return False
        entering, leaving = queue[0], basis[place]
        length = arrival[entering]
        for row in range(window):
            distance[row] = abs(distance[row] - length * rate[row])
        for regressor in range(size):
            plane[regressor] += length * way * tilts[place, regressor]
        for row in queue[:reached]:
            _change_side(x, first, level, row, 0.0 if row == entering else -side[row], side, gain)
        if leaving != _FREE:
            distance[leaving] = length
            _change_side(x, first, level, leaving, -way, side, gain)
        basis[place] = entering
        _exchange(x, first + entering, place, tilts)
    return False


@_compiled
def _heights(x: np.ndarray, first: int, coefficients: np.ndarray, heights: np.ndarray) -> None:
    for row in range(len(heights)):
        heights[row] = 0
    for regressor in range(len(x)):
        values, coefficient = x[regressor, first : first + len(heights)], coefficients[regressor]
        for row in range(len(heights)):
            heights[row] += coefficient * values[row]


@_compiled
def _steepest(
    gain: np.ndarray, basis: np.ndarray, tilts: np.ndarray, level: float
) -> tuple[int, float, float]:
    """The place to let go of, whether to lift (1) or lower (-1) the plane there, and how fast the loss then falls.

    Free places go first. The place is -1 at the optimum.
    """
    chosen, best = (-1, 0.0, 0.0), 0.0
    for place in range(len(basis)):
        lift, squares = 0.0, 0.0
        for regressor in range(len(basis)):
            lift += gain[regressor] * tilts[place, regressor]
            squares += tilts[place, regressor] ** 2
        way, fall = (1.0 if lift > 0 else -1.0), abs(lift)
        if basis[place] == _FREE:
            return place, way, fall
        # The row that is let go of starts to cost.
        fall -= 1 - level if lift > 0 else level
        if fall > _TINY and fall**2 > best * squares:
            chosen, best = (place, way, fall), fall**2 / squares
    return chosen


@_compiled
def _line_search(
    distance: np.ndarray, rate: np.ndarray, fall: float, arrival: np.ndarray, queue: np.ndarray
) -> int:
    """How many rows the plane reaches before the loss stops falling, or 0 if it never does.

    Each row that it passes slows the `fall` by its `rate`. `queue` is left as a heap of those rows, the last to
    be reached on top, so that one pass finds them and nothing is sorted.
    """
    length, slowed, latest = 0, 0.0, 1e100
    for row in range(len(rate)):
        if distance[row] >= latest * (rate[row] - _TINY):
            continue
        arrival[row], slowed = distance[row] / rate[row], slowed + rate[row]
        _push(queue, length, row, arrival)
        length += 1
        while length > 1 and slowed - rate[queue[0]] >= fall:
            slowed, length = slowed - rate[queue[0]], length - 1
            _drop_top(queue, length, arrival)
        if slowed >= fall:
            latest = arrival[queue[0]]
    return length if slowed >= fall else 0


@kernel()
def _push(heap: np.ndarray, slot: int, row: int, keys: np.ndarray) -> None:
    while slot and keys[heap[(slot - 1) // 2]] < keys[row]:
        heap[slot], slot = heap[(slot - 1) // 2], (slot - 1) // 2
    heap[slot] = row


@kernel()
def _drop_top(heap: np.ndarray, last: int, keys: np.ndarray) -> None:
    slot, child = 0, 1
    while child < last:
        if child + 1 < last and keys[heap[child + 1]] > keys[heap[child]]:
            child += 1
        if keys[heap[child]] <= keys[heap[last]]:
            break
        heap[slot], slot, child = heap[child], child, 2 * child + 1
    heap[slot] = heap[last]


@_compiled
def _change_side(
    x: np.ndarray, first: int, level: float, row: int, new: float, side: np.ndarray, gain: np.ndarray
) -> None:
    change = (abs(new) - abs(side[row])) * (level - 0.5) + (new - side[row]) / 2
    for regressor in range(len(x)):
        gain[regressor] += change * x[regressor, first + row]
    side[row] = new


@_compiled
def _exchange(x: np.ndarray, row: int, place: int, tilts: np.ndarray) -> None:
    """Bring `tilts` up to date after `row` has taken `place` in the basis: one step of Gauss and Jordan."""
    size = len(x)
    for turn in range(size):
        other, height = (place + turn) % size, 0.0
        for regressor in range(size):
            height += x[regressor, row] * tilts[other, regressor]
        for regressor in range(size):
            if other == place:
                tilts[place, regressor] /= height
            else:
                tilts[other, regressor] -= height * tilts[place, regressor]
