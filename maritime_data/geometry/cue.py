"""One measurement of the horizon, in the form in which all sources are combined."""

import msgspec

from ..dataset import Horizon


class Cue(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A horizon with its uncertainty. `row` and `row_sigma` are in pixels, at the image's middle column."""

    source: str
    row: float
    slope: float
    row_sigma: float
    slope_sigma: float
    confidence: float = 1.0

    def y_at(self, x: float, width: int) -> float:
        """The line's row at column `x`, in an image of that width."""
        return self.row + self.slope * (x - width / 2)

    def horizon(self, width: int) -> Horizon:
        """The public record. Its sigma holds half-way from the middle to either side of the frame."""
        sigma = (self.row_sigma**2 + (self.slope_sigma * width / 4) ** 2) ** 0.5
        return Horizon(y0=self.y_at(0, width), slope=self.slope, sigma=sigma, confidence=self.confidence)
