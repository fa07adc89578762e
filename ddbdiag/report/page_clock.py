"""Times as HTML elements, so that the page's script can put them in the reader's own zone."""

from collections.abc import Iterable
from datetime import datetime

from markupsafe import Markup

from ddbdiag.report.clock import Clock, Span, Style


class PageClock(Clock):
    """Its sentences are markup, in which all but the times is escaped."""

    def time(self, moment: datetime, style: Style = "minute") -> Markup:
        return Markup(f'<time datetime="{moment.isoformat()}" data-style="{style}">{self.at(moment, style)}</time>')

    def period(self, start: datetime, end: datetime) -> Markup:
        return Markup(
            f'<time datetime="{start.isoformat()}" data-end="{end.isoformat()}">{self.span(start, end)}</time>'
        )

    def format(self, template: str, *values: object) -> Markup:
        return Markup(template).format(*map(self._written, values))

    def join(self, parts: Iterable[str], separator: str = " ") -> Markup:
        return Markup(separator).join(filter(None, parts))

    def _written(self, value: object) -> object:
        if isinstance(value, Span):
            return self.period(*value)
        return self.time(value) if isinstance(value, datetime) else value
