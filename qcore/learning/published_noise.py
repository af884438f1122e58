"""The clustering paper's noise, and what it really guarantees."""

from typing import Any

from pydantic import NonNegativeFloat, model_validator

from qcore.parts import Settings


class Sigmas(Settings):
    """Standard deviations, by default the paper's. It gives none for `centres`, its k-means."""

    short_forms = ({"const": "paper"},)

    records: NonNegativeFloat = 0.1
    kernel: NonNegativeFloat = 0.05
    eigenvectors: NonNegativeFloat = 0.03
    centres: NonNegativeFloat = 0.03

    @model_validator(mode="before")
    @classmethod
    def _expand_preset(cls, given: Any) -> Any:
        return {} if given == "paper" else given

    def sensitivities(self, *, width: int, rows: int, k: int, rounds: int) -> dict[str, float]:
        """Of each stage that has noise, in Euclidean length, for replacing one row."""
        each = {
            "records": 2 * width**0.5,
            # One row and column of the matrix, whose entries lie in [0, 1].
            "kernel": max(rows - 1, 1) ** 0.5,
            # Each of k unit vectors can turn into its opposite.
            "eigenvectors": 2 * k**0.5,
            # Every row's embedding may change, so every unit centre may, in every round.
            "centres": 2 * (k * rounds) ** 0.5,
        }
        return {stage: own for stage, own in each.items() if getattr(self, stage) and own}
