"""Gate angles as a vectorised function of a circuit's parameters."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from qiskit.circuit import Parameter, ParameterExpression

from qcore.arrays import Flags, Floats
from qcore.errors import InputError


@dataclass(frozen=True)
class AffineMap:
    slopes: Floats
    shifts: Floats

    @classmethod
    def of(
        cls, angles: Sequence[float | ParameterExpression], parameters: Sequence[Parameter]
    ) -> "AffineMap":
        rows = {parameter: row for row, parameter in enumerate(parameters)}
        affine = cls(np.zeros((len(rows), len(angles))), np.zeros(len(angles)))
        for column, angle in enumerate(angles):
            at_zero = angle
            if isinstance(angle, ParameterExpression):
                for parameter in angle.parameters:
                    affine.slopes[rows[parameter], column] = _slope(angle, parameter)
                at_zero = angle.bind(dict.fromkeys(angle.parameters, 0.0))
            affine.shifts[column] = float(at_zero)
        return affine

    def __call__(self, bindings: Floats, chosen: Flags | slice = slice(None)) -> Floats:
        return bindings @ self.slopes[:, chosen] + self.shifts[chosen]

    def varying(self, bindings: Floats) -> Flags:
        """Which angles differ between the rows."""
        differs: Flags = (bindings != bindings[0]).any(axis=0) @ np.abs(self.slopes) > 0
        return differs


def _slope(angle: ParameterExpression, parameter: Parameter) -> float:
    try:
        return float(angle.gradient(parameter))
    except TypeError:
        raise InputError(
            f"the gate angle {angle} is not linear in its parameters. "
            "Only an encoder may have such angles."
        ) from None
