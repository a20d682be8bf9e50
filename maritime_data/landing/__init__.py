"""Landing marks, from a photograph to class, box, lines, circles and centre. Only a detector needs torch."""

from .contours import Circle, Line
from .designs import DESIGNS, H_MARK, HEXAGON, Design
from .detector import load_detector
from .files import Report, Sighting, scan
from .locate import Mark, Proposal, find_marks
from .overlay import draw_marks
from .pictures import PicturedMark

__all__ = [
    "DESIGNS",
    "HEXAGON",
    "H_MARK",
    "Circle",
    "Design",
    "Line",
    "Mark",
    "PicturedMark",
    "Proposal",
    "Report",
    "Sighting",
    "draw_marks",
    "find_marks",
    "load_detector",
    "scan",
]
