"""Ways of tying weights together."""

from collections.abc import Hashable, Sequence

from qcore.circuits.contracts import Sharing, Slot
from qcore_plugins.grid import Grid


def orbit(qubits: Sequence[int], generators: Sequence[Sequence[int]]) -> frozenset[frozenset[int]]:
    """Every set of qubits that the permutations `generators` can carry `qubits` to."""
    reached: set[frozenset[int]] = set()
    frontier = {frozenset(qubits)}
    while frontier:
        reached |= frontier
        moved = {frozenset(move[q] for q in site) for site in frontier for move in generators}
        frontier = moved - reached
    return frozenset(reached)


class P4mSharing(Sharing):
    """One weight for each orbit of the grid's rotation and mirror: 24 on 8 qubits, 4 layers."""

    name = "p4m"

    def groups(self, slots: list[Slot], qubits: int) -> list[Hashable]:
        grid = Grid.of(qubits)
        generators = [grid.rotation(), grid.mirror()]
        return [(slot.gate, orbit(slot.qubits, generators)) for slot in slots]


class NoSharing(Sharing):
    """A weight for every gate: 112 on 8 qubits, 4 layers."""

    name = "none"

    def groups(self, slots: list[Slot], qubits: int) -> list[Hashable]:
        return list(range(len(slots)))
