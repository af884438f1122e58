"""Lowering Pauli observables to experiments."""

from math import pi

import numpy as np
from qiskit.quantum_info import SparsePauliOp

from qcore.execution.experiments import Experiment, Statistic
from qcore.execution.program import Program


def split_constant(observable: SparsePauliOp) -> tuple[float, SparsePauliOp]:
    """The identity's coefficient, which needs no circuit, and the other terms."""
    acts = (observable.paulis.x | observable.paulis.z).any(axis=1)
    return float(observable.coeffs[~acts].real.sum()), observable[acts]


def observable_experiments(
    program: Program, terms: SparsePauliOp, shots: int | None
) -> list[Experiment]:
    """One for each basis. Their means add up to the terms', and their shots to `shots`."""
    total = np.abs(terms.coeffs).sum()
    groups = terms.group_commuting(qubit_wise=True) if terms.size else []
    experiments = []
    for group in groups:
        x, z = group.paulis.x, group.paulis.z
        support = np.flatnonzero((x | z).any(axis=0))
        circuit = program.circuit.copy()
        for qubit in support[x.any(axis=0)[support]]:
            if not z[:, qubit].any():
                circuit.rz(pi / 2, program.final[qubit])
            circuit.sx(program.final[qubit])
        factors = np.where((x | z)[None, :, support, None], [1.0, -1.0], 1.0)
        experiments.append(
            Experiment(
                program=program.running(circuit),
                left=np.zeros((1, 0)),
                pairs=None,
                qubits=tuple(program.final[qubit] for qubit in support),
                statistic=Statistic(group.coeffs.real, factors),
                # Half evenly, so that a faint term is still measured, and half by weight.
                shots=shots and shots * (1 / len(groups) + np.abs(group.coeffs).sum() / total) / 2,
            )
        )
    return experiments
