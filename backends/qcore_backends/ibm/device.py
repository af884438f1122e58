"""An IBM device's limits and prices, from IBM's documentation and the device's own figures."""

from datetime import UTC
from typing import Any

from qiskit import QuantumCircuit
from qiskit_ibm_runtime.exceptions import IBMInputValueError
from qiskit_ibm_runtime.utils import validate_isa_circuits

from qcore.queued.contracts import Device, RefusedError

MOST_TWIRLS = 32
_JOB_SECONDS = 2.0
# With the usual delay between shots, this gives IBM's rule of thumb of 0.35 ms a shot.
_RESET_SECONDS = 1e-4
_MOST_EXECUTIONS, _MOST_BYTES = 10_000_000, 45_000_000
# A twirled circuit is sent with its recipe for drawing random gates.
_TWIRLED_GROWTH = 10


def describe(backend: Any, *, twirling: bool) -> Device:
    configuration, target = backend.configuration(), backend.target

    def validate(circuit: QuantumCircuit) -> None:
        try:
            validate_isa_circuits([circuit], target)
        except IBMInputValueError as error:
            cause = error.message.partition(". ")[0]
            raise RefusedError(f"{backend.name} cannot run the circuit. {cause}.") from None

    return Device(
        name=backend.name,
        target=target,
        calibrated=backend.properties().last_update_date.astimezone(UTC).isoformat(),
        validate=validate,
        job_seconds=_JOB_SECONDS,
        shot_seconds=getattr(configuration, "default_rep_delay", 250e-6) + _RESET_SECONDS,
        most_shots=getattr(configuration, "max_shots", None) or 100_000,
        most_executions=_MOST_EXECUTIONS,
        most_circuits=getattr(configuration, "max_experiments", None) or 300,
        most_bytes=_MOST_BYTES // (_TWIRLED_GROWTH if twirling else 1),
        extra_shots=MOST_TWIRLS * twirling,
    )
