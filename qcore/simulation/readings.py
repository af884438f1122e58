"""What can be read off exact states: overlaps, and Pauli observables."""

from collections.abc import Callable, Sequence

import numpy as np
from qiskit.quantum_info import SparsePauliOp

from qcore.arrays import Complexes, Floats, Ints
from qcore.jit import compiled
from qcore.simulation.statevector import stripe_rows

StatesOf = Callable[[Floats], Complexes]


def overlaps(states_of: StatesOf, left: Floats, right: Floats | None = None) -> Floats:
    """|<left_i|right_j>|^2. Without `right`, one triangle is computed and mirrored."""
    kets = states_of(left if right is None else right)
    out, conjugates = np.empty((len(left), len(kets))), kets.conj()
    stripe = stripe_rows(kets.shape[1].bit_length() - 1)
    for start in range(0, len(left), stripe):
        rows = slice(start, start + stripe)
        if right is None:
            block = _squared_products(kets[rows], conjugates[start:])
            corner = block[:, :stripe]
            corner[:] = (corner + corner.T) / 2
            np.fill_diagonal(corner, 1.0)
            out[rows, start:], out[start:, rows] = block, block.T
        else:
            out[rows] = _squared_products(states_of(left[rows]), conjugates)
    return out


def _squared_products(kets: Complexes, conjugates: Complexes) -> Floats:
    parts = (kets @ conjugates.T).view(np.float64)
    parts *= parts
    squares: Floats = parts[:, ::2] + parts[:, 1::2]
    return np.minimum(squares, 1.0, out=squares)


def expectations(
    states_of: StatesOf, bindings: Floats, observables: Sequence[SparsePauliOp]
) -> Floats:
    """A row for each binding, and a column for each observable."""
    x, z = (np.vstack([getattr(own.paulis, part) for own in observables]) for part in "xz")
    bits, phases = 1 << np.arange(x.shape[1]), 1j ** (x & z).sum(axis=1)
    means, stripe = np.empty((len(bindings), len(x))), stripe_rows(len(bits))
    for start in range(0, len(bindings), stripe):
        rows = slice(start, start + stripe)
        _pauli_means(states_of(bindings[rows]), x @ bits, z @ bits, phases, means[rows])
    means *= np.concatenate([own.coeffs.real for own in observables])
    return np.add.reduceat(means, np.cumsum([0, *map(len, observables[:-1])]), axis=1)


@compiled
def _pauli_means(
    states: Complexes, flips: Ints, signs: Ints, phases: Complexes, out: Floats
) -> None:
    size = states.shape[1]
    parities = np.ones(size)
    for term in range(len(flips)):
        half = 1
        while half < size:
            sign = -1.0 if signs[term] & half else 1.0
            for index in range(half):
                parities[half + index] = sign * parities[index]
            half *= 2
        flip = np.uint64(flips[term])
        for row in range(len(states)):
            real = imaginary = 0.0
            for index in range(size):
                ket, bra = states[row, index], states[row, np.uint64(index) ^ flip]
                real += parities[index] * (bra.real * ket.real + bra.imag * ket.imag)
                imaginary += parities[index] * (bra.real * ket.imag - bra.imag * ket.real)
            out[row, term] = phases[term].real * real - phases[term].imag * imaginary
