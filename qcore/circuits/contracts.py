"""What an encoder, an ansatz and a sharing scheme must supply."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pydantic import Field

from qcore.arrays import Floats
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
    def circuit(self, qubits: int, features: int) -> QuantumCircuit: ...

    def angles(self, rows: Floats, qubits: int) -> Floats:
        """The values of the circuit's parameters, in Qiskit's order, for each row."""
        return rows

    def uploads(self, qubits: int, features: int, count: int) -> list[Upload]:
        """What goes before each of `count` layers. Repeated angles add up, so they are divided."""
        circuit = self.circuit(qubits, features)
        return [Upload(circuit, lambda rows: self.angles(rows, qubits) / count)] * count


class Ansatz(Part):
    """The trainable layers."""

    kind = "ansatz"

    layers: int = Field(default=4, ge=1, le=64)
    reupload: bool = True

    @abstractmethod
    def layer(self, qubits: int) -> QuantumCircuit:
        """One layer, with a parameter for each weight before any sharing."""


@dataclass(frozen=True)
class Slot:
    """The gate that a weight drives."""

    gate: str
    qubits: tuple[int, ...]


class Sharing(Part):
    """Ties the weights within a layer together."""

    kind = "sharing"

    @abstractmethod
    def groups(self, slots: list[Slot], qubits: int) -> list[Hashable]:
        """A tag for each slot. Slots with equal tags share one weight."""
