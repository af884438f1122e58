"""The core's own engine behind the backend contract. It tunes models and scores records."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from qcore.execution.contracts import Backend, Batch, Outcomes, PairRoute

if TYPE_CHECKING:
    from qcore.execution.program import Program


class EngineBackend(Backend):
    name = "engine"
    local = True

    def pair_route(self, program: Program) -> PairRoute:
        return program.engine.overlaps

    def run(self, batch: Batch) -> Outcomes:
        from qcore.simulation.statevector import Engine, stripe_rows

        circuit = batch.circuit
        engine = Engine(circuit.remove_final_measurements(inplace=False))
        amplitudes = np.arange(2**circuit.num_qubits)
        outcome_of = np.zeros_like(amplitudes)
        for step in circuit.get_instructions("measure"):
            qubit, bit = (circuit.find_bit(wire).index for wire in (*step.qubits, *step.clbits))
            outcome_of |= (amplitudes >> qubit & 1) << bit

        rng, stripe, outcomes = (
            np.random.default_rng(batch.seed),
            stripe_rows(circuit.num_qubits),
            [],
        )
        for start in range(0, len(batch.bindings), stripe):
            for state in engine.states(batch.bindings[start : start + stripe]):
                chances = np.bincount(outcome_of, np.abs(state) ** 2)
                seen = (
                    rng.multinomial(batch.shots, chances / chances.sum())
                    if batch.shots
                    else chances
                )
                outcomes.append({int(outcome): seen[outcome] for outcome in np.flatnonzero(seen)})
        return outcomes
