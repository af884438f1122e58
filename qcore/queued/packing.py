"""Pricing batches, and cutting them into chunks that each fit one job."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from qiskit import QuantumCircuit

from qcore.errors import InputError
from qcore.queued.contracts import Device

# Far below the service's limit, so that one failure wastes little.
_MOST_SECONDS, _MOST_IN_ALL = 300, 1_000_000
# Generous sizes of a gate and of an angle, as they are sent.
_GATE_BYTES, _ANGLE_BYTES = 250, 12


@dataclass(frozen=True)
class Load:
    """A batch without its values. `shot_seconds` is the price of one shot."""

    key: str
    rows: int
    columns: int
    gates: int
    shots: int
    shot_seconds: float

    @classmethod
    def of(cls, key: str, circuit: QuantumCircuit, rows: int, shots: int, device: Device) -> "Load":
        device.validate(circuit)
        seconds = device.shot_seconds + circuit.estimate_duration(device.target)
        return cls(key, rows, circuit.num_parameters, len(circuit), shots, seconds)


class Piece(NamedTuple):
    """Some rows of a batch."""

    key: str
    start: int
    stop: int


@dataclass
class Packed:
    shots: int
    seconds: float
    pieces: list[Piece] = field(default_factory=list)
    executions: int = 0
    size: int = 0

    @property
    def price(self) -> int:
        return math.ceil(self.seconds)


def pack(loads: list[Load], device: Device) -> list[Packed]:
    """A job has one shot count, so batches share a job only if theirs agree."""
    if (total := sum(own.rows * own.shots * own.shot_seconds for own in loads)) > _MOST_IN_ALL:
        raise InputError(
            f"This needs about {total:,.0f} device seconds, and the limit is {_MOST_IN_ALL:,}. "
            "Use fewer shots or points."
        )
    chunks: list[Packed] = []
    filling: dict[int, Packed] = {}
    for load in loads:
        for shots in _parts(load.shots, device.most_shots - device.extra_shots):
            start, run = 0, shots + device.extra_shots
            while start < load.rows:
                if shots not in filling or _room(filling[shots], load, device) < 1:
                    filling[shots] = Packed(shots, device.job_seconds)
                    chunks.append(filling[shots])
                chunk = filling[shots]
                rows = min(max(_room(chunk, load, device), 1), load.rows - start)
                chunk.pieces.append(Piece(load.key, start, start := start + rows))
                chunk.executions += rows * run
                chunk.seconds += rows * run * load.shot_seconds
                chunk.size += load.gates * _GATE_BYTES + rows * load.columns * _ANGLE_BYTES
    return chunks


def prices_of(jobs: Mapping[str, list[Packed]]) -> dict[str, int]:
    return {sender: sum(chunk.price for chunk in own) for sender, own in jobs.items()}


def _parts(total: int, most: int) -> Iterator[int]:
    count = math.ceil(total / most)
    return ((total + index) // count for index in range(count))


def _room(chunk: Packed, load: Load, device: Device) -> int:
    """How many more rows the chunk can take."""
    if len(chunk.pieces) >= device.most_circuits:
        return 0
    run = chunk.shots + device.extra_shots
    spare_bytes = device.most_bytes - chunk.size - load.gates * _GATE_BYTES
    return int(
        min(
            (device.most_executions - chunk.executions) / run,
            (_MOST_SECONDS - chunk.seconds) / (run * load.shot_seconds),
            spare_bytes / max(load.columns * _ANGLE_BYTES, 1),
            # A circuit with no parameters runs once, however many bindings it is given.
            math.inf if load.columns else 1,
        )
    )
