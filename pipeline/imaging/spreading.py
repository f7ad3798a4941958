"""The inner loops of `gridder`."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from radshear.pipeline.kernels import F32, kernel, turned

TAPS, PHASES, NODES = 8, 8192, 512
"""The widest kernel; its tabulated offsets within a cell; and the tabulated values of a term's factor."""
PLACED = np.dtype([("row", "u2"), ("column", "u2"), ("down", "u2"), ("across", "u2"), ("node", "f4"), ("value", "c8")])
STRIP = 16


def _emit_taps(_context: Any, grid: Any, start: Any, taps: Any, first: Any, real: Any, imag: Any) -> Any:
    """grid[start:][:TAPS] += (real + i·imag) · taps[first:][:TAPS], as the one vector step that numba does not find."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def vector_at(argument: int, lanes: int) -> Any:
            data = context.make_array(signature.args[argument])(context, builder, values[argument]).data
            kind = ir.VectorType(ir.FloatType(), lanes)
            return builder.bitcast(builder.gep(data, [values[argument + 1]]), kind.as_pointer())

        def shuffled(vector: Any, order: list[int]) -> Any:
            return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order))

        pair = ir.Constant(ir.VectorType(ir.FloatType(), 2), None)
        for lane in (0, 1):
            pair = builder.insert_element(pair, values[4 + lane], ir.IntType(32)(lane))
        doubled = shuffled(builder.load(vector_at(2, TAPS), align=4), [lane // 2 for lane in range(2 * TAPS)])
        cells = vector_at(0, 2 * TAPS)
        total = builder.fadd(builder.load(cells, align=4), builder.fmul(doubled, shuffled(pair, [0, 1] * TAPS)))
        builder.store(total, cells, align=4)

    return numba.void(grid, start, taps, first, real, imag), generate


_add_taps: Any = intrinsic(_emit_taps)


@kernel
def place(uvw: np.ndarray, values: np.ndarray, geometry: np.ndarray, shape: tuple[int, int], width: int) -> np.ndarray:
    """The samples as PLACED, sorted into strips of the grid so that spreading them stays in the cache.

    A baseline times the rows of `geometry` gives its cycles a pixel along x and y, its phase in turns, and its
    place from -1 to 1 among the nodes. Only the half of the grid with kx ≥ 0 is used; columns count from -TAPS.
    """
    rows, columns = shape
    placed, starts = np.empty(len(uvw), PLACED), np.zeros(rows // STRIP + 2, np.int64)
    for i in range(len(uvw)):
        u, v, w = uvw[i, 0], uvw[i, 1], uvw[i, 2]
        x = geometry[0, 0] * u + geometry[0, 1] * v + geometry[0, 2] * w
        y = geometry[1, 0] * u + geometry[1, 1] * v + geometry[1, 2] * w
        turns = geometry[2, 0] * u + geometry[2, 1] * v + geometry[2, 2] * w
        node = geometry[3, 0] * u + geometry[3, 1] * v + geometry[3, 2] * w
        x -= np.rint(x)
        side = 1.0 - 2.0 * (x < 0)
        x, y = side * x * columns + (TAPS + 1 - width / 2), side * y + (1 - width / 2) / rows
        across, down = int(x * PHASES), min(int((y - np.floor(y)) * (rows * PHASES)), rows * PHASES - 1)
        value = values[i] * complex(*turned(F32(turns - np.rint(turns))))
        sample = placed[i]
        sample.row, sample.down = down // PHASES, down % PHASES
        sample.column, sample.across = across // PHASES, across % PHASES
        sample.node, sample.value = (1 + side * node) * (NODES / 2), complex(value.real, side * value.imag)
        starts[sample.row // STRIP + 1] += 1
    starts, ordered = np.cumsum(starts), np.empty_like(placed)
    for i in range(len(placed)):
        strip = placed[i].row // STRIP
        ordered[starts[strip]] = placed[i]
        starts[strip] += 1
    return ordered


@kernel
def spread(
    placed: np.ndarray, factor: np.ndarray, least: float, taps: np.ndarray, width: int, grid: np.ndarray
) -> None:
    """Fill `grid` with the samples, each times the `factor` at its node.

    Those where that is below `least` are left out.
    """
    rows, stride = grid.shape
    cells, flat = grid.reshape(-1), taps.reshape(-1)
    cells[:] = 0
    for i in range(len(placed)):
        sample = placed[i]
        node = np.uint32(sample.node)
        scale = factor[node] + (sample.node - F32(node)) * (factor[node + 1] - factor[node])
        if abs(scale.real) + abs(scale.imag) < least:
            continue
        value, row = sample.value * scale, int(sample.row)
        for tap in range(width):
            weight = taps[sample.down, np.uint32(tap)]
            start = row * stride + sample.column
            _add_taps(cells, start, flat, TAPS * np.int64(sample.across), weight * value.real, weight * value.imag)
            row = row + 1 if row + 1 < rows else 0
    # What spilt over either edge belongs, conjugated, to the mirrored cell.
    last = stride - 1 - TAPS - TAPS
    for row in range(rows):
        mirror = grid[(rows - row) % rows]
        for spilt in range(1, TAPS):
            mirror[TAPS + spilt] += np.conj(grid[row, TAPS - spilt])
            mirror[TAPS + last - spilt] += np.conj(grid[row, TAPS + last + spilt])
    grid[:, TAPS] *= 2
    grid[:, TAPS + last] *= 2


@kernel
def horner_step(
    image: np.ndarray, term: np.ndarray, x_squared: np.ndarray, y_squared: np.ndarray, depth: float
) -> None:
    """image = image·ξ + term, for some rows. ξ runs from -1 at the centre to 1 where 1 - n is `depth`.

    `term` is wider, and has the image's centre in its first column.
    """
    half, scale = len(x_squared) // 2, F32(2 / depth)
    for row in range(len(image)):
        for first, wrapped in ((0, term.shape[1] - half), (half, 0)):
            pixels, added, squares = image[row, first : first + half], term[row, wrapped:], x_squared[first:]
            for i in range(half):
                square = squares[i] + y_squared[row]
                pixels[i] = pixels[i] * (scale * square / (F32(1) + np.sqrt(F32(1) - square)) - F32(1)) + added[i]
