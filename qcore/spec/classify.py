"""The blocks of `task: release` and `task: classify`."""

import math
from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    PositiveFloat,
    SerializerFunctionWrapHandler,
    field_serializer,
    field_validator,
)

from qcore.circuits.contracts import Ansatz, Encoder, Sharing
from qcore.learning.optimizers import Optimizer
from qcore.parts import Settings, defaults
from qcore.spec.part_fields import Named

Weights = Literal["small", "zero", "uniform"] | tuple[float, ...]
_LEAST_LAYERS, _MOST_LAYERS = 4, 24


class ReleaseSpec(Settings):
    kind: Literal["states", "coreset"] = "states"
    batches: int = Field(default=1, ge=1, le=1000)
    batching: Literal["random", "smart"] = "random"


class NetworkSpec(Settings):
    """The classifier's circuit. What is left out follows from the data."""

    qubits: int | None = Field(default=None, ge=1)
    encoder: Annotated[Encoder, Named(Encoder, "amplitude")] | None = None
    ansatz: Annotated[Ansatz, Named(Ansatz, "real_amplitudes")] = defaults()
    sharing: Annotated[Sharing, Named(Sharing, "none")] = defaults()
    weights: Weights = "uniform"

    @field_serializer("ansatz", mode="wrap")
    def _with_open_depth(self, ansatz: Ansatz, _: SerializerFunctionWrapHandler) -> dict[str, Any]:
        is_open = "layers" not in ansatz.model_fields_set
        return {k: v for k, v in ansatz.describe().items() if not (is_open and k == "layers")}

    def ansatz_on(self, qubits: int) -> Ansatz:
        """By default with about a weight for each amplitude, which can turn one state to any."""
        if "layers" in self.ansatz.model_fields_set:
            return self.ansatz
        layers = min(max(math.ceil(2**qubits / qubits), _LEAST_LAYERS), _MOST_LAYERS)
        return self.ansatz.model_copy(update={"layers": layers})


class ClassifySpec(Settings):
    level: Literal["global", "instance"] = "global"
    loss: Literal["l1", "l2"] = "l1"
    activation: Literal["linear", "sigmoid"] = "linear"
    steepness: PositiveFloat = 10.0
    observable: dict[str, float] | None = Field(default=None, min_length=1)
    optimizer: Optimizer = defaults()
    denoise: bool = True
    circuits_per_state: int = Field(default=16, ge=1, le=2048)

    @property
    def power(self) -> int:
        return 1 if self.loss == "l1" else 2

    @property
    def slope(self) -> float | None:
        """The sigmoid's, if there is one."""
        return self.steepness if self.activation == "sigmoid" else None

    @field_validator(
        "observable", mode="before", json_schema_input_type=str | dict[str, float] | None
    )
    @classmethod
    def _one_term(cls, given: Any) -> Any:
        return None if given == "parity" else {given: 1.0} if isinstance(given, str) else given
