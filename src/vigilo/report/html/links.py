"""Where a page's links lead: to addresses in the viewer, and to fragments in the file."""

from dataclasses import dataclass
from urllib.parse import urlencode


def query(**fields: object) -> str:
    """Without the fields that are empty."""
    return urlencode({name: value for name, value in fields.items() if value})


@dataclass(frozen=True, slots=True)
class Links:
    run: str
    case_pattern: str
    comparison: str

    def cases(self, **selection: str) -> str:
        return f"{self.run}?{query(**selection)}"

    def case(self, position: int) -> str:
        return self.case_pattern.format(position)


IN_FILE = Links("#", "#case-{}", "#comparison")
