"""qcore's own backends, registered as any other plugin's are."""

from qcore.execution.contracts import Backend
from qcore.hookspecs import hookimpl
from qcore_backends.aer import AerBackend
from qcore_backends.ibm import IbmBackend
from qcore_backends.pennylane_devices import PennyLaneBackend
from qcore_backends.statevector import StatevectorBackend


@hookimpl
def qcore_backends() -> list[type[Backend]]:
    return [StatevectorBackend, AerBackend, PennyLaneBackend, IbmBackend]
