"""The compiled inner loops of the statevector engine.

A block of rows evolves together. Rows lie along the last axis, so that each loop below runs on
the processor's vector unit, and a block stays in cache for the whole circuit.
"""

import numpy as np

from qcore.arrays import Complexes, Floats, Ints
from qcore.jit import compiled
from qcore.simulation.fusion import DIAGONAL, REAL


@compiled
def evolve(
    plan: Ints,
    order: Ints,
    terms: Complexes,
    columns: Ints,
    cosines: Floats,
    sines: Floats,
    tables: Complexes,
    state: Floats,
    matrix: Floats,
    out: Complexes,
) -> None:
    """Fill `out` with each row's state. `state` and `matrix` are scratch space for one block.

    A gate with a column takes its half-angle's cosine and sine from there. Any other gate's
    matrix is `terms[gate, 0]`.
    """
    size, block = state.shape[0], state.shape[2]
    for first in range(0, len(out), block):
        lanes = min(block, len(out) - first)
        state.fill(0.0)
        for lane in range(lanes):
            state[0, 0, lane] = 1.0
        table = 0
        for step in range(len(plan)):
            kind, target, control = plan[step, 0], plan[step, 1], plan[step, 2]
            reach = 1 << plan[step, 3]
            if kind == DIAGONAL:
                _scale(state, tables[table], reach, lanes)
                table += 1
                continue
            gates = order[plan[step, 4] : plan[step, 5]]
            _multiply_gates(gates, terms, columns, cosines, sines, first, lanes, matrix)
            bit, required = 1 << target, (1 << control if control >= 0 else 0)
            if kind == REAL:
                _apply_real(state, matrix, bit, required, reach, lanes)
            else:
                _apply_complex(state, matrix, bit, required, reach, lanes)
        for lane in range(lanes):
            for index in range(size):
                out[first + lane, index] = complex(state[index, 0, lane], state[index, 1, lane])


@compiled
def fill_tables(
    plan: Ints, order: Ints, terms: Complexes, targets: Ints, controls: Ints, tables: Complexes
) -> None:
    """Multiply each diagonal pass's gates into its table, which starts as ones."""
    table = 0
    for step in range(len(plan)):
        if plan[step, 0] == DIAGONAL:
            for position in range(plan[step, 4], plan[step, 5]):
                gate = order[position]
                required = 1 << controls[gate] if controls[gate] >= 0 else 0
                for index in range(tables.shape[1]):
                    if index & required == required:
                        value = (index >> targets[gate]) & 1
                        tables[table, index] *= terms[gate, 0, value, value]
            table += 1


@compiled
def _multiply_gates(
    gates: Ints,
    terms: Complexes,
    columns: Ints,
    cosines: Floats,
    sines: Floats,
    first: int,
    lanes: int,
    matrix: Floats,
) -> None:
    """Each lane's product of `gates`: real parts in `matrix[:4]`, imaginary in `matrix[4:]`."""
    for lane in range(lanes):
        a, b, c, d = 1 + 0j, 0j, 0j, 1 + 0j
        for gate in gates:
            p, q = terms[gate, 0, 0, 0], terms[gate, 0, 0, 1]
            r, s = terms[gate, 0, 1, 0], terms[gate, 0, 1, 1]
            if columns[gate] >= 0:
                cos, sin = cosines[first + lane, columns[gate]], sines[first + lane, columns[gate]]
                p, q = p * cos + terms[gate, 1, 0, 0] * sin, q * cos + terms[gate, 1, 0, 1] * sin
                r, s = r * cos + terms[gate, 1, 1, 0] * sin, s * cos + terms[gate, 1, 1, 1] * sin
            a, b, c, d = p * a + q * c, p * b + q * d, r * a + s * c, r * b + s * d
        for entry, value in enumerate((a, b, c, d)):
            matrix[entry, lane], matrix[4 + entry, lane] = value.real, value.imag


@compiled
def _apply_real(state: Floats, m: Floats, bit: int, required: int, reach: int, lanes: int) -> None:
    for index in range(reach):
        if index & (bit | required) == required:
            low, high = np.uint64(index), np.uint64(index | bit)
            for lane in range(lanes):
                a, b, c, d = m[0, lane], m[1, lane], m[2, lane], m[3, lane]
                xr, xi = state[low, 0, lane], state[low, 1, lane]
                yr, yi = state[high, 0, lane], state[high, 1, lane]
                state[low, 0, lane], state[low, 1, lane] = a * xr + b * yr, a * xi + b * yi
                state[high, 0, lane], state[high, 1, lane] = c * xr + d * yr, c * xi + d * yi


@compiled
def _apply_complex(
    state: Floats, m: Floats, bit: int, required: int, reach: int, lanes: int
) -> None:
    for index in range(reach):
        if index & (bit | required) == required:
            low, high = np.uint64(index), np.uint64(index | bit)
            for lane in range(lanes):
                x = complex(state[low, 0, lane], state[low, 1, lane])
                y = complex(state[high, 0, lane], state[high, 1, lane])
                top = complex(m[0, lane], m[4, lane]) * x + complex(m[1, lane], m[5, lane]) * y
                end = complex(m[2, lane], m[6, lane]) * x + complex(m[3, lane], m[7, lane]) * y
                state[low, 0, lane], state[low, 1, lane] = top.real, top.imag
                state[high, 0, lane], state[high, 1, lane] = end.real, end.imag


@compiled
def _scale(state: Floats, table: Complexes, reach: int, lanes: int) -> None:
    for index in range(reach):
        factor = table[index]
        for lane in range(lanes):
            value = factor * complex(state[index, 0, lane], state[index, 1, lane])
            state[index, 0, lane], state[index, 1, lane] = value.real, value.imag
