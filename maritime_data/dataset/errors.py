"""Errors that name the file, the place in it, the cause and the remedy."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import msgspec

_MOST_ALIKE, _EXAMPLES = 8, 3
_PARTICULARS = re.compile(r"""'[^']*'|"[^"]*"|\S*[\d/.]\S*""")
"""What like problems differ in: quoted text, numbers and file names."""


class Problem(msgspec.Struct, frozen=True):
    """One fault in a user's data."""

    file: str
    cause: str
    remedy: str
    place: str = ""

    def __post_init__(self) -> None:
        # A file name that is not UTF-8 holds surrogates, which could be neither stored nor printed.
        for field in self.__struct_fields__:
            text = getattr(self, field).encode(errors="backslashreplace").decode()
            msgspec.structs.force_setattr(self, field, text)

    def __str__(self) -> str:
        where = ", ".join(part for part in (self.file, self.place) if part)
        text = f"{self.cause.rstrip('.')}. {self.remedy}"
        return f"{where}: {text}" if where else text


def sum_up(problems: Iterable[Problem]) -> list[str]:
    """A line for each problem, but where many are alike, only for the first few."""
    alike = defaultdict(list)
    for problem in problems:
        alike[_PARTICULARS.sub("", problem.cause), problem.remedy].append(problem)
    lines: list[str] = []
    for kind in alike.values():
        shown = kind if len(kind) <= _MOST_ALIKE else kind[:_EXAMPLES]
        lines += map(str, shown)
        if more := len(kind) - len(shown):
            lines.append(f"... and {more:,} more like these. --json lists them all.")
    return lines


class DataError(ValueError):
    """The data cannot be used. `problems` lists every fault that was found."""

    def __init__(self, problems: Iterable[Problem], advice: str = "") -> None:
        self.problems = tuple(problems)
        self.advice = advice
        super().__init__(self.problems, advice)

    @classmethod
    def of(cls, file: Path | str, cause: str, remedy: str, place: str = "") -> DataError:
        """An error with a single problem."""
        return cls([Problem(str(file), cause, remedy, place)])

    def __str__(self) -> str:
        return "\n".join(filter(None, [*sum_up(self.problems), self.advice]))


class UsageError(ValueError):
    """An argument makes no sense, whatever the data. The message says what to pass instead."""


class MissingExtraError(ImportError):
    """A feature needs libraries that one of the package's extras installs."""

    @classmethod
    def of(cls, feature: str, extra: str) -> MissingExtraError:
        return cls(f"{feature} needs the `{extra}` extra. {cls.remedy(extra)}")

    @staticmethod
    def remedy(extra: str) -> str:
        """Pip adds an extra to the installed package, whether that came from a clone, a wheel or a URL."""
        return f'In this environment, run: pip install "maritime-data[{extra}]"'
