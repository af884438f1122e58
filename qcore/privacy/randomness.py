"""The two sources of a release's randomness: secret for private data, seeded for public data."""

import hashlib
import secrets
from abc import ABC, abstractmethod

import numpy as np

from qcore.arrays import Floats, Ints
from qcore.threads import in_threads

_VALUES_PER_TASK = 500


class Randomness(ABC):
    """`secret` decides the holdout. `open_rng` makes choices that are safe to publish."""

    is_secret = False
    secret: bytes
    open_rng: np.random.Generator

    @abstractmethod
    def add_noise(self, integers: Ints, scale: float) -> Ints:
        """Add independent Gaussian noise with standard deviation `scale` to a flat array."""


class SecretRandomness(Randomness):
    """OpenDP's exact discrete Gaussian, which has no floating-point gaps to read a value from."""

    is_secret = True

    def __init__(self) -> None:
        self.secret = secrets.token_bytes(32)
        self.open_rng = np.random.default_rng()

    def add_noise(self, integers: Ints, scale: float) -> Ints:
        from opendp import domains, measurements, metrics, mod

        mod.enable_features("contrib")
        vectors = domains.vector_domain(domains.atom_domain(T="i64"))
        mechanism = measurements.make_gaussian(vectors, metrics.l2_distance(T="f64"), scale)
        # Exact sampling is slow, and OpenDP releases the interpreter's lock while it works.
        parts = np.array_split(integers, len(integers) // _VALUES_PER_TASK + 1)
        return np.concatenate(list(in_threads(mechanism, parts)), dtype=np.int64)


class SeededRandomness(Randomness):
    """Repeatable, and therefore no protection at all."""

    def __init__(self, seed: int) -> None:
        self.open_rng, self._noise_rng = np.random.default_rng(seed).spawn(2)
        self.secret = self._noise_rng.bytes(32)

    def add_noise(self, integers: Ints, scale: float) -> Ints:
        noise = self._noise_rng.normal(scale=scale, size=len(integers))
        return integers + np.rint(noise).astype(np.int64)


def keyed_uniforms(secret: bytes, count: int) -> Floats:
    """Independent draws from [0, 1) that only the holder of `secret` can repeat or predict."""
    draws: Floats = np.frombuffer(hashlib.shake_256(secret).digest(4 * count), dtype="<u4") / 2**32
    return draws
