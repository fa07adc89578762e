"""Times as HTML elements, so that the page's script can put them in the reader's own zone."""

import re
from dataclasses import dataclass, field
from datetime import datetime

from markupsafe import Markup, escape

from ddbdiag.report.clock import Clock, Style

# A date with a time or a span of times, and its zone.
_WRITTEN_TIME = re.compile(r"\d+ \S+ \d\d:\d\d(?:–\d\d:\d\d)? [\w+-]+")


@dataclass(frozen=True)
class PageClock(Clock):
    """It remembers each time that it writes, and so knows it again inside a finished sentence."""

    _written: dict[str, tuple[datetime, datetime | None]] = field(default_factory=dict)

    def at(self, moment: datetime, style: Style = "minute") -> str:
        self._written[text := super().at(moment, style)] = moment, None
        return text

    def span(self, start: datetime, end: datetime) -> str:
        self._written[text := super().span(start, end)] = start, end
        return text

    def time(self, moment: datetime, style: Style = "minute") -> Markup:
        return Markup(f'<time datetime="{moment.isoformat()}" data-style="{style}">{self.at(moment, style)}</time>')

    def period(self, start: datetime, end: datetime) -> Markup:
        return Markup(
            f'<time datetime="{start.isoformat()}" data-end="{end.isoformat()}">{self.span(start, end)}</time>'
        )

    def marked(self, sentence: str) -> Markup:
        """The sentence, escaped, with an element around each time that this clock wrote."""
        return Markup(_WRITTEN_TIME.sub(self._element, str(escape(sentence))))

    def _element(self, found: re.Match[str]) -> str:
        if found[0] not in self._written:
            return found[0]
        start, end = self._written[found[0]]
        return self.period(start, end) if end else self.time(start)
