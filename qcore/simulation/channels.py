"""A noisy circuit as a few real matrices in the Pauli basis, each on one or two qubits.

A qubit has four coordinates, along I, X, Y and Z over the square root of 2, so that Tr(M rho) is a
dot product. As in Qiskit, a matrix's first qubit is its least significant.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import PTM

from qcore.arrays import Floats
from qcore.simulation.angles import AffineMap
from qcore.simulation.gates import positions

Sites = tuple[int, ...]
GateNoise = Callable[[str, Sites], Floats | None]
"""The transfer matrix of the noise that follows a gate, by the gate's name and qubits."""

_IDENTITY = np.eye(4)[None]


@dataclass
class Block:
    """`matrices` has one entry if all rows share it, and otherwise one for each row."""

    sites: Sites
    matrices: Floats


class NoisyCircuit:
    """A circuit of RZ and fixed gates on one or two qubits, each followed by its noise."""

    def __init__(self, circuit: QuantumCircuit, noise: GateNoise) -> None:
        gates = [gate for gate in circuit.data if gate.name != "barrier"]
        angles = [gate.params[0] if gate.name == "rz" else 0.0 for gate in gates]
        self._angles = AffineMap.of(angles, circuit.parameters)
        self._steps = [(gate.name, positions(circuit, gate)) for gate in gates]
        self._fixed: dict[tuple[str, Sites], Floats] = {}
        for gate, step in zip(gates, self._steps, strict=True):
            if step not in self._fixed:
                ideal = np.eye(4) if gate.name == "rz" else PTM(gate.operation).data.real
                after = noise(*step)
                self._fixed[step] = (ideal if after is None else after @ ideal)[None]

    def blocks(self, bindings: Floats, *, backward: bool = False) -> list[Block]:
        """The fused circuit for each row or, `backward`, its adjoint, which pulls effects back."""
        angles, varies = self._angles(bindings), self._angles.varying(bindings)
        steps = []
        for index, (name, sites) in enumerate(self._steps):
            matrices = self._fixed[name, sites]
            if name == "rz":
                matrices = matrices @ _turns(angles[: None if varies[index] else 1, index])
            steps.append(Block(sites, matrices.transpose(0, 2, 1) if backward else matrices))
        return _fuse(steps[::-1] if backward else steps)


def _turns(angles: Floats) -> Floats:
    matrices = np.repeat(_IDENTITY, len(angles), axis=0)
    matrices[:, 1, 1] = matrices[:, 2, 2] = np.cos(angles)
    matrices[:, 2, 1] = np.sin(angles)
    matrices[:, 1, 2] = -matrices[:, 2, 1]
    return matrices


def _fuse(steps: Sequence[Block]) -> list[Block]:
    """Fold one-qubit steps into two-qubit ones, and neighbours on one pair into each other."""
    blocks: list[Block] = []
    waiting: dict[int, Floats] = {}
    latest: dict[int, Block] = {}

    def take(sites: Sites) -> Floats:
        low, high = (waiting.pop(site, _IDENTITY) for site in sites)
        return (high[:, :, None, :, None] * low[:, None, :, None, :]).reshape(-1, 16, 16)

    for step in steps:
        if len(step.sites) == 1:
            waiting[step.sites[0]] = step.matrices @ waiting.get(step.sites[0], _IDENTITY)
            continue
        first, second = step.sites
        matrices = step.matrices @ take(step.sites)
        if (block := latest.get(first)) and block is latest.get(second):
            if block.sites != step.sites:
                matrices = (
                    matrices.reshape(-1, 4, 4, 4, 4).transpose(0, 2, 1, 4, 3).reshape(-1, 16, 16)
                )
            block.matrices = matrices @ block.matrices
        else:
            blocks.append(Block(step.sites, matrices))
            latest[first] = latest[second] = blocks[-1]
    for site in list(waiting):
        if site not in latest:
            blocks.append(Block((site,), waiting.pop(site)))
    for block in reversed(blocks):
        if not waiting.keys().isdisjoint(block.sites):
            block.matrices = take(block.sites) @ block.matrices
    return blocks
