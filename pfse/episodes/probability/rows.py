"""Arithmetic on rows of probabilities, four columns at a time.

A row is named by its first cell and is a whole number of blocks long. Each function works on the row's first
block and on those that hold the columns `low..high`. Rows are too short for the compiler's own vector loops.
"""

from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import config, types
from numba.extending import intrinsic

from pfse.arrays import Floats
from pfse.jit import as_index, tiny

BLOCK = 4


def _blend(cells: Floats, source: int, target: int, share: float, add: bool) -> None:
    """Set the block at `target` to a share of that at `source`, or add that share to it."""
    moved = cells[source : source + BLOCK] * share
    cells[target : target + BLOCK] = moved + cells[target : target + BLOCK] if add else moved


def _emit_blend(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    cells, source, target, share, add = arguments
    data = context.make_array(signature.args[0])(context, builder, cells).data
    block = ir.VectorType(ir.DoubleType(), BLOCK)
    origin, place = (builder.bitcast(builder.gep(data, [i]), block.as_pointer()) for i in (source, target))
    shares = ir.Constant(block, None)
    for column in range(BLOCK):
        shares = builder.insert_element(shares, share, ir.IntType(32)(column))
    moved = builder.fmul(builder.load(origin, align=8), shares)
    builder.store(
        builder.select(add, builder.fadd(moved, builder.load(place, align=8)), moved), place, align=8
    )


def _type_blend(context: Any, cells: Any, source: Any, target: Any, share: Any, add: Any) -> Any:
    return types.none(cells, types.int64, types.int64, types.float64, types.boolean), _emit_blend


#: Compiled code gets vector instructions. The plain version serves when the compiler is off.
blend = _blend if config.DISABLE_JIT else intrinsic(_type_blend)


@tiny
def add_scaled(masses: Floats, source: int, target: int, share: float, low: int, high: int) -> None:
    """Add a share of one row to another."""
    column = 0
    while column <= high:
        blend(masses, source + column, target + column, share, True)
        column = max(column + BLOCK, low & -BLOCK)


@tiny
def scale(masses: Floats, source: int, target: int, share: float, low: int, high: int) -> None:
    """Set one row to a share of another, or of itself."""
    column = 0
    while column <= high:
        blend(masses, source + column, target + column, share, False)
        column = max(column + BLOCK, low & -BLOCK)


@tiny
def clear(masses: Floats, cell: int) -> None:
    """Zero one block."""
    masses[as_index(cell)] = masses[as_index(cell + 1)] = masses[as_index(cell + 2)] = masses[
        as_index(cell + 3)
    ] = 0.0
