"""The `evaluate` and `audit` blocks."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from qcore.evaluation.robustness import NoiseKind
from qcore.parts import Settings

_Levels = dict[NoiseKind, tuple[Annotated[float, Field(ge=0, le=1)], ...]]
_PAPERS_NOISE = {"gaussian": 0.2, "salt_pepper": 0.1, "laplace": 0.2, "uniform": 0.2}


class EvaluateSpec(Settings):
    """Further measures on the scored rows."""

    noise: _Levels = Field(default_factory=dict)
    membership: bool = False
    agreement: bool = False
    picture: Literal["tsne", "bloch"] | None = None
    assign: Literal["all", "held_out"] = "all"

    @field_validator(
        "noise",
        mode="before",
        json_schema_input_type=Literal["paper"] | dict[NoiseKind, float | list[float]],
    )
    @classmethod
    def _as_lists(cls, given: Any) -> Any:
        given = _PAPERS_NOISE if given == "paper" else given
        if not isinstance(given, dict):
            return given
        return {
            kind: own if isinstance(own, list | tuple) else [own] for kind, own in given.items()
        }


class AuditSpec(Settings):
    """`attributes` names sets of columns to infer."""

    rows: int = Field(default=12_000, ge=60, le=1_000_000)
    canary_trials: int = Field(default=1000, ge=0, le=1_000_000)
    attributes: dict[str, tuple[str, ...]] = Field(default_factory=dict)
