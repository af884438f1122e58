"""What an encoder, an ansatz and a sharing scheme must supply."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pydantic import Field

from qcore.arrays import Floats, States
from qcore.parts import Part

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


@dataclass(frozen=True)
class Upload:
    """One loading of the features. `angles` maps rows to values of `circuit.parameters`."""

    circuit: QuantumCircuit
    angles: Callable[[Floats], Floats]


class Encoder(Part):
    """Loads rows of features in [-1, 1] through an invertible, parameterised circuit."""

    kind = "encoder"

    def capacity(self, qubits: int) -> int:
        """The most features that fit."""
        return qubits

    @abstractmethod
    def circuit(self, qubits: int, features: int) -> QuantumCircuit:
        """Any gates will do, with any expressions of the parameters as their angles."""

    def angles(self, rows: Floats, qubits: int) -> Floats:
        """The values of the circuit's parameters, in Qiskit's order, for each row."""
        return rows

    def uploads(self, qubits: int, features: int, count: int) -> list[Upload]:
        """What goes before each of `count` layers. Repeated angles add up, so they are divided."""
        circuit = self.circuit(qubits, features)
        return [Upload(circuit, lambda rows: self.angles(rows, qubits) / count)] * count

    def states(self, rows: Floats, qubits: int) -> States | None:
        """The circuit's state for each row, if that is quicker to write down than to simulate."""
        return None


class Ansatz(Part):
    """The trainable layers."""

    kind = "ansatz"

    layers: int = Field(default=4, ge=1, le=1000)
    reupload: bool = True

    @abstractmethod
    def layer(self, qubits: int, depth: int) -> QuantumCircuit:
        """The layer at `depth`, from zero, with a parameter for each weight before any sharing."""

    def path(self, qubits: int) -> list[int]:
        """Every qubit, each coupled to the next. A group of features gets a stretch of this."""
        return list(range(qubits))


@dataclass(frozen=True)
class Slot:
    """The gate that a weight drives. `rank` tells apart weights that agree in the other two."""

    gate: str
    qubits: tuple[int, ...]
    rank: int = 0


Sites = tuple[str | None, ...]
"""For each qubit, the name of the group of features that it holds, if any."""


class Sharing(Part):
    """Ties the weights within a layer together. A symmetric scheme needs only `generators`."""

    kind = "sharing"

    def generators(self, sites: Sites) -> list[list[int]]:
        """Permutations that generate the scheme's group. Each lists where every qubit goes."""
        return []

    def tags(self, slots: list[Slot], sites: Sites) -> list[Hashable]:
        """A tag for each slot. Slots with equal tags share one weight."""
        generators = self.generators(sites)
        if any(sorted(moves) != list(range(len(sites))) for moves in generators):
            raise self.fault(f"gave a generator that is not a permutation of {len(sites)} qubits")
        return [(slot.gate, slot.rank, orbit(slot.qubits, generators)) for slot in slots]


def orbit(qubits: Sequence[int], generators: Sequence[Sequence[int]]) -> frozenset[frozenset[int]]:
    """Every set of qubits that the permutations `generators` can carry `qubits` to."""
    reached: set[frozenset[int]] = set()
    frontier = {frozenset(qubits)}
    while frontier:
        reached |= frontier
        moved = {frozenset(move[q] for q in site) for site in frontier for move in generators}
        frontier = moved - reached
    return frozenset(reached)
