"""Outside formats: a reader and a writer side by side for each, loaded only when it is chosen."""

from .converting import convert, convert_into
from .exporting import export
from .options import ConvertOptions

__all__ = ["ConvertOptions", "convert", "convert_into", "export"]
