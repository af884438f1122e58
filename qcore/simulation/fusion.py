"""Merging gates into as few passes over the state as possible."""

from dataclasses import dataclass, field

import numpy as np

from qcore.arrays import Flags, Ints
from qcore.simulation.gates import NO_CONTROL, GateList

REAL, COMPLEX, DIAGONAL = 0, 1, 2


@dataclass
class _Pass:
    kind: int
    target: int
    control: int
    gates: list[int] = field(default_factory=list)


def fuse(gates: GateList, varies: Flags) -> tuple[Ints, Ints]:
    """Plan the passes, given which gates differ from row to row.

    Neighbouring gates on one qubit become one matrix, and diagonal gates that all rows share
    become one table. Returns a row (kind, target, control, width, start, stop) for each pass,
    and the gate indices that start and stop point into. `width` counts the low qubits touched
    so far: the rest are still |0>, which makes a circuit's opening gates nearly free.
    """
    is_real = np.abs(gates.terms.imag).sum(axis=(1, 2, 3)) == 0
    is_table = ~varies & ~gates.terms[:, :, [0, 1], [1, 0]].any(axis=(1, 2))
    passes: list[_Pass] = []
    latest = [-1] * gates.qubits
    latest_table = -1
    pairs = zip(gates.targets.tolist(), gates.controls.tolist(), strict=True)
    for gate, (target, control) in enumerate(pairs):
        touched = [target] if control == NO_CONTROL else [target, control]
        after = max(latest[qubit] for qubit in touched)
        last = passes[after] if after >= 0 else None
        joins_last = last and (last.target, last.control) == (target, control)
        if last and joins_last and (last.kind == COMPLEX or not is_table[gate]):
            chosen = after
        elif is_table[gate] and latest_table >= max(after, 0):
            chosen = latest_table
        elif is_table[gate]:
            chosen = latest_table = len(passes)
            passes.append(_Pass(DIAGONAL, -1, NO_CONTROL))
        else:
            chosen = len(passes)
            passes.append(_Pass(REAL, target, control))
        passes[chosen].gates.append(gate)
        if passes[chosen].kind == REAL and not is_real[gate]:
            passes[chosen].kind = COMPLEX
        for qubit in touched:
            latest[qubit] = chosen

    plan, start, width = [], 0, 0
    for step in passes:
        width = max(width, step.target + 1, step.control + 1)
        plan.append((step.kind, step.target, step.control, width, start, start + len(step.gates)))
        start += len(step.gates)
    order = [gate for step in passes for gate in step.gates]
    return np.array(plan, dtype=np.int64).reshape(-1, 6), np.array(order, dtype=np.int64)
