"""Sizes past which input is refused. Each lies well above what real datasets hold."""

MAX_PIXELS = 128_000_000
"""Pixels in one image or mask."""

MAX_OBJECTS = 20_000
"""Objects in one image."""

MAX_VERTICES = 1_000_000
"""Vertices in one polygon."""

MAX_CLASSES = 65_535
"""Classes in one dataset: a 16-bit mask keeps its last value for ignore."""

MAX_ID_BYTES = 200
"""UTF-8 bytes in a sample id, which is also a file name."""
