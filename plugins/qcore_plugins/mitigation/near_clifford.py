"""Near-Clifford relatives of a compiled circuit: the same gates and noise, with other angles."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from qiskit.circuit import ParameterVector

from qcore.arrays import Floats
from qcore.execution.program import Program
from qcore.simulation.angles import AffineMap

_STRETCH = (0.5, 2.5)


@dataclass(frozen=True)
class FreeAngles:
    """`program` has a parameter for each gate angle, and `angles` gives the original's values.

    A gate is Clifford when its angle is a multiple of its entry in `steps`.
    """

    program: Program
    angles: AffineMap
    steps: Floats

    def relatives(self, sides: list[Floats], kept: int, rng: np.random.Generator) -> list[Floats]:
        """For one or both halves of some circuits, their angles with all but `kept` made Clifford.

        The angles that matter most are the likeliest to be kept: for a pair, those in which its
        halves differ. They are stretched at random, to make up for the turning that is lost.
        """
        angles = np.stack([self.angles(bindings) for bindings in sides])
        clifford = np.rint(angles / self.steps) * self.steps
        excess, shape = angles - clifford, angles.shape[1:]
        importance = np.ptp(angles, axis=0) + 0.02 * np.abs(excess).mean(axis=0) + 1e-4
        priority = 2 * np.log(importance) + rng.gumbel(size=shape)
        is_kept = np.argsort(np.argsort(-priority, axis=1), axis=1) < kept
        relatives = clifford + is_kept * excess * rng.uniform(*_STRETCH, size=shape)
        if len(sides) == 1 and shape[1]:
            # A lone circuit may be Clifford already, so one gate of each is turned to another.
            kicked = rng.integers(shape[1], size=shape[0])
            turns = rng.integers(1, 4, size=shape[0]) * self.steps[kicked]
            relatives[0, np.arange(shape[0]), kicked] += turns
        return list(relatives)


@lru_cache(maxsize=16)
def free_angles(program: Program) -> FreeAngles:
    source = program.circuit
    turning = [(gate, angle) for gate in source.data for angle in gate.params]
    parameters = iter(ParameterVector("free", len(turning)))
    circuit = source.copy_empty_like()
    for gate in source.data:
        own = [next(parameters) for _ in gate.params]
        circuit.append(gate.operation.base_class(*own) if own else gate.operation, gate.qubits)
    return FreeAngles(
        program.running(circuit),
        AffineMap.of([angle for _, angle in turning], source.parameters),
        steps=np.array([np.pi if gate.is_controlled_gate() else np.pi / 2 for gate, _ in turning]),
    )
