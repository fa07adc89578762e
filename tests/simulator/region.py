"""A Region whose data comes late, or stops coming."""

import uuid
from dataclasses import dataclass, field

from ddbdiag.simulator import region
from ddbdiag.simulator.region import PUBLISH_MINUTES, Json
from ddbdiag.simulator.series import Dimensions, SimulatedSeries
from ddbdiag.simulator.spec import FOREVER
from tests.simulator.troubles import TroubledRecording


@dataclass(frozen=True)
class Lags:
    """Minutes until a datapoint is published, and further minutes until each index knows of a new series.

    `trail` is the minutes until CloudTrail finds a call.
    """

    publish: int = PUBLISH_MINUTES
    insights: int = 3
    listing: int = 15
    trail: int = 2


@dataclass
class Region(region.Region):
    """`listings` keeps long lists from one page to the next."""

    lags: Lags = field(default_factory=Lags)
    silent_from: int = FOREVER
    listings: dict[str, list[Json]] = field(default_factory=dict)

    recording = TroubledRecording

    @property
    def published(self) -> int:
        return min(self.until - self.lags.publish, self.silent_from)

    def table_id(self, name: str) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_URL, self.table_arn(name)))

    def indexed(self, metric: str | None, since: int, lag: int) -> list[tuple[str, Dimensions, SimulatedSeries]]:
        """The series that an index knows: those with data since a minute, and older than its lag."""
        parts = [metric] if metric else ["Throttle", "Consumed"]
        catalogues = [self.quotas, *(table.catalogue(part) for table in self.tables.values() for part in parts)]
        known_before = min(self.until - self.lags.publish - lag, self.published)
        return [
            (name, dimensions, series)
            for catalogue in catalogues
            for (name, dimensions), series in catalogue.items()
            if metric in (None, name) and min(series.last, self.silent_from) > since and series.first < known_before
        ]
