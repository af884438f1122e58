"""Agreeing on what a run may spend, before it spends anything."""

import math
from collections import Counter
from collections.abc import Mapping

from qcore.errors import InputError
from qcore.progress import Progress
from qcore.queued.connections import Connections

# Estimates are rough, and a job that reaches its allowance is stopped and still billed.
_MARGIN = 1.5

Prices = Mapping[str, int]
"""Device seconds for each sender."""


def suggested_cap(price: float) -> int:
    return math.ceil(_MARGIN * price)


def quotas(prices: Prices, connections: Connections) -> list[tuple[str, int, float | None]]:
    """Each payer, what it would pay, and the seconds that it has left."""
    owed: Counter[str] = Counter()
    left = {}
    for sender, price in prices.items():
        owed[connections[sender].payer] += price
        left[connections[sender].payer] = connections[sender].seconds_left()
    return [(payer, price, left[payer]) for payer, price in owed.items()]


def agree(cap: float | None, prices: Prices, connections: Connections, progress: Progress) -> float:
    price = sum(prices.values())
    ample = suggested_cap(price)

    def refusal(cause: str) -> InputError:
        return InputError(f"Nothing was sent: this needs about {price} device seconds, {cause}")

    if cap is not None and price > cap:
        raise refusal(
            f"and the cap leaves {cap:g}. Use fewer shots or points, or raise "
            f"`backend.max_seconds` by {math.ceil(ample - cap)} to leave a margin."
        )
    payers = quotas(prices, connections)
    for payer, owed, left in payers:
        if left is not None and owed > left:
            raise refusal(f"and {payer} has {left:g} left. Use fewer shots or points.")
    names = " and ".join(payer for payer, *_ in payers)
    if cap is not None:
        progress.tell(f"About {price} device seconds, and at most {cap:g}, on {names}.")
        return cap
    if progress.confirm(f"Spend about {price} device seconds, and at most {ample}, on {names}?"):
        return ample
    raise refusal(f"and has no cap. `backend.max_seconds: {ample}` would leave a margin.")
