import numpy as np
from pydantic import Field

import qcore


class FoggyBackend(qcore.Backend):
    """Qiskit's reference simulator, where a two-qubit gate may leave nothing but random bits."""

    name = "foggy"
    local = True
    fog: float = Field(default=0.01, ge=0, le=1)

    def run(self, batch):
        from qiskit.quantum_info import Statevector

        rng, outcomes = np.random.default_rng(batch.seed), []
        clear = (1 - self.fog) ** batch.circuit.num_nonlocal_gates()
        for circuit in batch.bound_circuits():
            circuit.remove_final_measurements()
            chances = Statevector(circuit).probabilities(batch.measured_qubits)
            chances = clear * chances + (1 - clear) / len(chances)
            outcomes.append(rng.multinomial(batch.shots, chances) if batch.shots else chances)
        return np.array(outcomes)


@qcore.hookimpl
def qcore_backends():
    return [FoggyBackend]
