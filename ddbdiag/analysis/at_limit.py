"""Whether a limit held traffic down, as against refusing a spike or a stray request."""

from typing import NamedTuple

import numpy as np

from ddbdiag.analysis.arrays import Mask, Span, Values, deciles, known, median
from ddbdiag.analysis.lanes import AT_LIMIT, PARTITION_SHARE, LaneMinutes
from ddbdiag.dynamodb import metric_names as names
from ddbdiag.dynamodb.limits import PARTITION_UNITS

ONSET_MINUTES = 10
FULL_RISE = 0.6  # of a partition; the key had some traffic before
MORE_THAN_STRAYS, STEADY_EVENTS = 600, 30  # events a minute


class AtLimit(NamedTuple):
    """One partition cannot be seen, so among much other traffic it may only be `possibly` held."""

    surely: Mask
    possibly: Mask


def find_at_limit(lane: LaneMinutes, span: Span, events: Values, by_partition: Values) -> AtLimit:
    """`by_partition` are those of the events that a partition may have caused."""
    consumed, partition = lane.consumed, PARTITION_UNITS[lane.operation]
    full = (consumed >= AT_LIMIT * lane.own_limit) | (consumed >= AT_LIMIT * lane.quota)
    building = lane.timeline.index_building & (consumed > 0)
    could_fill, limited = (
        (by_partition > 0) & (consumed >= PARTITION_SHARE * partition),
        (events > 0) & (full | building),
    )
    if not could_fill.any():
        return AtLimit(limited, limited)
    # A pool that sleeps is refused seldom, but alike in every minute. Strays come and go.
    lower, upper = deciles(by_partition[span])
    many = could_fill & (by_partition >= (STEADY_EVENTS if upper < 3 * lower else MORE_THAN_STRAYS))
    lead_up = slice(max(0, span.start - 60), span.start)
    before = known(consumed[lead_up])
    if before.size < ONSET_MINUTES:  # an idle table may publish nothing
        before = known(lane.minutes.counts(names.consumed(lane.operation), lane.index)[lead_up]) / 60
    if before.size < ONSET_MINUTES:
        # With no calm minutes to compare, a partition shows only where it is most of the traffic.
        risen, may_have_risen = many & (consumed < 2 * partition), many
    else:
        noise = 2 * float(np.std(before[:-ONSET_MINUTES] if before.size > 2 * ONSET_MINUTES else before))
        usual = np.median(before)
        rise = (median(consumed[span][:ONSET_MINUTES]) or 0) - min(usual, np.median(before[-ONSET_MINUTES:]))
        climbed = consumed - usual >= np.maximum(FULL_RISE * partition, 0.3 * consumed)
        is_raised = consumed - usual + noise >= FULL_RISE * partition
        risen = could_fill & (climbed | (is_raised & (rise >= max(FULL_RISE * partition, noise))))
        may_have_risen = many & (rise + noise >= FULL_RISE * partition)
    surely = limited | ((events > 0) & risen)
    return AtLimit(surely, surely | ((events > 0) & may_have_risen))
