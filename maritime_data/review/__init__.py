"""The annotators' page, the store of their decisions, and the dataset that follows from them.

`maritime_data.review.server.serve` starts the page. It is not imported here, for a quick start-up.
"""

from .applying import apply_review
from .flagged import export_flagged, import_flagged
from .spreadsheet import export_decisions

__all__ = ["apply_review", "export_decisions", "export_flagged", "import_flagged"]
