"""The default backend."""

from qcore.execution.engine_backend import EngineBackend


class StatevectorBackend(EngineBackend):
    """Noiseless simulation, batched over rows: exact, or with shots."""

    name = "statevector"
