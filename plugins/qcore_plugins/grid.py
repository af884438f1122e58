"""Qubits as two rows, each closed into a ring. An odd number of qubits forms one ring."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Grid:
    rows: int
    columns: int

    @classmethod
    def of(cls, qubits: int) -> "Grid":
        rows = 1 if qubits % 2 else 2
        return cls(rows, qubits // rows)

    def edges(self, *, rings: bool = True) -> list[tuple[int, int]]:
        """Row edges and rungs as (control, target), with controls on one checkerboard colour.

        They come in rounds whose edges share no qubit, so that a device runs each round at once.
        """
        steps = [(0, 1), (0, -1), (1, 0)]
        by_colour = [
            (self._qubit(row, column), self._qubit(row + down, column + across))
            for colour in (0, 1)
            for down, across in steps
            for row, column in self._sites()
            if (row + column) % 2 == colour and (rings or 0 <= column + across < self.columns)
        ]
        distinct: dict[frozenset[int], tuple[int, int]] = {}
        for control, target in by_colour:
            if control != target:
                distinct.setdefault(frozenset((control, target)), (control, target))
        return list(distinct.values())

    def snake(self) -> list[int]:
        """Down one column and up the next, so that any stretch of it is a compact patch."""
        columns = range(self.columns)
        return [self._qubit(row + column, column) for column in columns for row in range(self.rows)]

    def rotation(self) -> list[int]:
        """Where each qubit goes under (row, column) -> (row + 1, column + 1)."""
        return [self._qubit(row + 1, column + 1) for row, column in self._sites()]

    def mirror(self) -> list[int]:
        """Where each qubit goes under (row, column) -> (row, -column)."""
        return [self._qubit(row, -column) for row, column in self._sites()]

    def _sites(self) -> list[tuple[int, int]]:
        return [(row, column) for row in range(self.rows) for column in range(self.columns)]

    def _qubit(self, row: int, column: int) -> int:
        return row % self.rows * self.columns + column % self.columns
