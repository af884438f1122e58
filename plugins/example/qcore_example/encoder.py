from pydantic import PositiveFloat

import qcore


class ProductsEncoder(qcore.Encoder):
    """Each feature turns a qubit, and neighbours interact by their product."""

    name = "products"
    scale: PositiveFloat = 0.8

    def circuit(self, qubits, features):
        from qiskit import QuantumCircuit
        from qiskit.circuit import ParameterVector

        circuit, x = QuantumCircuit(qubits), ParameterVector("x", features)
        for qubit in range(features):
            circuit.ry(self.scale * x[qubit], qubit)
        for qubit in range(features - 1):
            circuit.rzz(x[qubit] * x[qubit + 1], qubit, qubit + 1)
        return circuit


@qcore.hookimpl
def qcore_encoders():
    return [ProductsEncoder]
