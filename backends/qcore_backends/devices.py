"""Simulated devices: their gates and couplers, and the Aer errors that go with them."""

import itertools
from abc import ABC, abstractmethod
from functools import cache, lru_cache, reduce

import numpy as np
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.providers import BackendV2
from qiskit.quantum_info import PTM, average_gate_fidelity
from qiskit.transpiler import InstructionProperties, Target
from qiskit_aer.noise import QuantumError, depolarizing_error, thermal_relaxation_error
from qiskit_aer.noise.device import basic_device_gate_errors, basic_device_readout_errors

from qcore.arrays import Floats
from qcore.errors import InputError, suggest
from qcore_backends.noise import NOISELESS, UNIFORM, Noise

Qubits = tuple[int, ...]
# Aer leaves out an error's terms that are less likely than this.
_AER_THRESHOLD = 1e-10


class Device(ABC):
    """Each gate is followed by its error. Idle qubits do not decay, as in Aer's own models."""

    def __init__(self) -> None:
        self.gate_error = cache(self._gate_error)
        self._matrices: dict[str, Floats] = {}

    @abstractmethod
    def target(self, qubits: int) -> Target:
        """What a circuit of this many qubits is compiled for."""

    @abstractmethod
    def readout(self, qubit: int) -> Floats:
        """The chance of reading each bit (columns), given the true one (rows)."""

    @abstractmethod
    def _gate_error(self, name: str, qubits: Qubits) -> QuantumError | None: ...

    def transfer_matrix(self, name: str, qubits: Qubits) -> Floats | None:
        if (error := self.gate_error(name, qubits)) is None:
            return None
        if error.id not in self._matrices:
            chances = np.array(error.probabilities)
            terms = [PTM(term).data.real for term in error.circuits]
            self._matrices[error.id] = np.average(terms, 0, chances * (chances > _AER_THRESHOLD))
        return self._matrices[error.id]


class UniformDevice(Device):
    """Every qubit alike, and coupled to every other."""

    def __init__(self, noise: Noise) -> None:
        super().__init__()
        self._noise = noise
        self._errors = {
            1: self._error(1, noise.one_qubit_error, noise.one_qubit_time),
            2: self._error(2, noise.two_qubit_error, noise.two_qubit_time),
        }

    def target(self, qubits: int) -> Target:
        target, gates = Target(num_qubits=qubits), get_standard_gate_name_mapping()
        for name in ("rz", "sx", "x", "measure", "cx"):
            places = list(itertools.permutations(range(qubits), gates[name].num_qubits))
            if places:
                error = self.gate_error(name, places[0])
                rate = 0.0 if error is None else 1 - average_gate_fidelity(error)
                properties = dict.fromkeys(places, InstructionProperties(error=rate))
                target.add_instruction(gates[name], properties)
        return target

    def readout(self, qubit: int) -> Floats:
        up, down = self._noise.readout_0_to_1, self._noise.readout_1_to_0
        return np.array([[1 - up, up], [down, 1 - down]])

    def _gate_error(self, name: str, qubits: Qubits) -> QuantumError | None:
        return self._errors[len(qubits)] if name in ("sx", "x", "cx") else None

    def _error(self, qubits: int, depolarising: float, seconds: float) -> QuantumError | None:
        if not depolarising and not seconds:
            return None
        relaxation = thermal_relaxation_error(self._noise.t1, self._noise.t2, seconds)
        each = reduce(QuantumError.tensor, [relaxation] * qubits)
        return depolarizing_error(depolarising, qubits).compose(each)


class CalibratedDevice(Device):
    """A real device's calibration. Errors are built only for the gates in use."""

    def __init__(self, target: Target) -> None:
        super().__init__()
        self._target = target
        self._readout = {
            q: e.probabilities for (q,), e in basic_device_readout_errors(target=target)
        }

    def target(self, qubits: int) -> Target:
        return self._target

    def readout(self, qubit: int) -> Floats:
        return np.asarray(self._readout.get(qubit, np.eye(2)))

    def _gate_error(self, name: str, qubits: Qubits) -> QuantumError | None:
        whole = self._target
        alone = Target(num_qubits=whole.num_qubits, qubit_properties=whole.qubit_properties)
        alone.add_instruction(whole.operation_from_name(name), {qubits: whole[name][qubits]})
        return next((error for *_, error in basic_device_gate_errors(target=alone)), None)


@lru_cache(maxsize=16)
def device_for(noise: Noise) -> Device:
    if noise.name == NOISELESS:
        figures = [name for name in Noise.model_fields if name not in ("name", "t1", "t2")]
        return UniformDevice(Noise.model_validate(dict.fromkeys(figures, 0.0)))
    if noise.name == UNIFORM:
        return UniformDevice(noise)
    return CalibratedDevice(fake_backend(noise.name).target)


@cache
def fake_backend(name: str) -> BackendV2:
    """An IBM fake device, by a name such as `fake_cairo` or `FakeCairoV2`."""
    from qiskit_ibm_runtime import fake_provider

    classes = {
        title: kind
        for title, kind in vars(fake_provider).items()
        if getattr(kind, "backend_name", None)
    }
    for title, kind in classes.items():
        if name.lower() in (title.lower(), kind.backend_name):
            return kind()
    advice = suggest(name, sorted(kind.backend_name for kind in classes.values()))
    raise InputError(f"there is no fake device {name!r}. {advice}")
