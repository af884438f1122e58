"""How long steps report on themselves."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

Step = TypeVar("Step")


class Progress:
    """Reports nothing. The command line overrides `track` to draw bars."""

    def track(self, steps: Iterable[Step], description: str) -> Iterator[Step]:
        return iter(steps)


SILENT = Progress()
