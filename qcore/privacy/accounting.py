"""From a budget to noise, and from noise back to epsilon, by dp-accounting's PLD accountant.

It takes a second to import, so jobs with no budget never do.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

# The accountant rounds losses up to a grid. This many steps to a unit of the loss's spread keeps
# it fast at every noise level, and within a millionth of the exact figure.
_STEPS_PER_SPREAD = 2000


@dataclass(frozen=True)
class Read:
    """One Gaussian mechanism: its noise is `multiplier` times its L2 sensitivity."""

    purpose: str
    multiplier: float

    def event(self) -> Any:
        import dp_accounting

        return dp_accounting.GaussianDpEvent(self.multiplier)


def epsilon_of(reads: Iterable[Read], delta: float) -> float:
    """The epsilon of all the reads together, for adding or removing one unit.

    Gaussian mechanisms compose to exactly one Gaussian mechanism, whose precision is the sum of
    theirs, so the accountant rounds only once.
    """
    precision = math.fsum(read.multiplier**-2 for read in reads)
    return _epsilon(Read("all", precision**-0.5), delta) if precision else 0.0


@cache
def _epsilon(read: Read, delta: float) -> float:
    import dp_accounting

    accountant = dp_accounting.pld.PLDAccountant(
        value_discretization_interval=1 / read.multiplier / _STEPS_PER_SPREAD
    )
    return float(accountant.compose(read.event()).get_epsilon(delta))


@cache
def calibrate(epsilon: float, delta: float) -> float:
    """The noise multiplier of one Gaussian read that spends, at most, the whole budget."""
    import dp_accounting

    multiplier = float(dp_accounting.get_sigma_gaussian(epsilon, delta))
    excess = 1e-6
    while _epsilon(Read("all", multiplier * (1 + excess)), delta) > epsilon * (1 - 1e-7):
        excess *= 2
    return multiplier * (1 + excess)


def round_up(epsilon: float) -> float:
    """To four decimals, never understating."""
    return math.ceil(epsilon * 10**4) / 10**4
