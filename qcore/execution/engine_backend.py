"""The core's own engine behind the backend contract. It tunes models and scores records."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from qcore.arrays import Floats
from qcore.execution.contracts import Backend, Batch, Outcomes, PairRoute
from qcore.memory import require_memory

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

    from qcore.execution.program import Program


class EngineBackend(Backend):
    name = "engine"
    local = True

    def pair_route(self, program: Program) -> PairRoute:
        return partial(noiseless_pairs, program)

    def run(self, batch: Batch) -> Outcomes:
        rng, outcomes = np.random.default_rng(batch.seed), []
        for chances in _probabilities(batch.circuit, batch.bindings):
            seen = rng.multinomial(batch.shots, chances / chances.sum()) if batch.shots else chances
            outcomes.append({int(outcome): seen[outcome] for outcome in np.flatnonzero(seen)})
        return outcomes


def noiseless_pairs(
    program: Program, left: Floats, right: Floats | None, factors: Floats
) -> Floats:
    if not factors[:, 1].any():
        overlaps = program.engine.overlaps(left, right)
        weight = factors[:, 0].prod()
        return overlaps if weight == 1 else overlaps * weight

    from qcore.execution.program import measured

    scores = np.ones(1)
    for qubit in factors:
        scores = np.kron(qubit, scores)
    others = left if right is None else right
    pairs = np.hstack([np.repeat(left, len(others), axis=0), np.tile(others, (len(left), 1))])
    each = _probabilities(measured(program.pair_circuit, program.initial), pairs)
    return np.reshape([chances @ scores for chances in each], (len(left), len(others)))


def _probabilities(circuit: QuantumCircuit, bindings: Floats) -> Iterator[Floats]:
    from qcore.execution.program import active_qubits, measured_qubits, on_qubits
    from qcore.simulation.statevector import Engine, stripe_rows

    active = active_qubits(circuit)
    require_memory(
        16 * 12 * 2 ** len(active), what=f"simulating {len(active)} qubits", mend="Use fewer."
    )
    engine, stripe = Engine(on_qubits(circuit, active)), stripe_rows(len(active))
    amplitudes = np.arange(2 ** len(active))
    outcome_of = np.zeros_like(amplitudes)
    for bit, qubit in enumerate(measured_qubits(circuit)):
        outcome_of |= (amplitudes >> active.index(qubit) & 1) << bit
    for start in range(0, len(bindings), stripe):
        for state in engine.states(bindings[start : start + stripe]):
            yield np.bincount(outcome_of, np.abs(state) ** 2).astype(np.float64, copy=False)
