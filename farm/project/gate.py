"""The `[gate]` table of a `farm.toml`."""

from pydantic import NonNegativeFloat

from farm.project.table import Table


class Gate(Table):
    # Smaller slowdowns are shown, and fail nothing.
    slowdown_percent: NonNegativeFloat = 0

    def tolerates(self, ratio: float) -> bool:
        """`ratio` is the new time over the old."""
        return 100 * (ratio - 1) < self.slowdown_percent
