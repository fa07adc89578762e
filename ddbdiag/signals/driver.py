"""An incident's signals about whose traffic grew."""

import numpy as np

from ddbdiag.analysis.phase_facts import PhaseFacts
from ddbdiag.analysis.request_mix import is_batch
from ddbdiag.signals.catalogue import Catalogue
from ddbdiag.words import significant

USABLE_SHARE = 0.8  # of a limit, which leaves the application room to vary
NEW_SHARE = 0.25

signal = Catalogue()


@signal("text")
def driven_by(facts: PhaseFacts) -> str:
    """The driver, which is the API whose traffic grew. It is "unknown" if no one API accounts for that."""
    return facts.driver.name if facts.driver else "unknown"


@signal("yes/no")
def driven_by_job(facts: PhaseFacts) -> bool:
    """Whether the growth came from scans or batches that were rare before."""
    driver = facts.driver
    return bool(driver and (driver.api == "Scan" or is_batch(driver.api)) and driver.before < NEW_SHARE * driver.during)


@signal("yes/no")
def others_refused(facts: PhaseFacts) -> bool:
    """Whether calls to APIs other than the driver were refused too."""
    return bool(facts.driver and facts.driver.others_refused)


@signal("units/s")
def driver_rate(facts: PhaseFacts) -> float | None:
    """The driver's consumption during the incident."""
    return significant(facts.driver.during) if facts.driver else None


@signal("units/s")
def room_for_job(facts: PhaseFacts) -> float | None:
    """The most that the driver could use, while other APIs keep their usual share."""
    limit = facts.lane.own_limit[facts.phase.span.start] / facts.demand.own_fanout
    return significant(np.maximum(0, USABLE_SHARE * limit - facts.driver.others_before)) if facts.driver else None


@signal("count")
def job_requests_a_second(facts: PhaseFacts) -> float | None:
    """The pages or items a second that fit in `room_for_job`."""
    room = room_for_job(facts)
    return significant(room / facts.driver.unit_cost) if facts.driver and room is not None else None
