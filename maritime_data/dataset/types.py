"""Names for the array and box conventions used throughout."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]
"""(H, W, 3) uint8 RGB. OpenCV's stubs never promise a type, so this cannot either."""

ClassMask = NDArray[Any]
"""(H, W) class ids: uint8, or uint16 past 255 classes."""

BoolMask = NDArray[np.bool_]

Box = tuple[int, int, int, int]
"""(x0, y0, x1, y1), 0-based and half-open."""
