"""Holds what the text says against what the metrics show."""

from collections.abc import Iterator
from itertools import product

from ddbdiag.dynamodb.limits import OPERATIONS, REASONS
from ddbdiag.explain.alarms import Alarm
from ddbdiag.explain.answer import Answer, ReasonSeen, describe_resource, may_be_same_place
from ddbdiag.explain.lookup import Lookup, sign_in_advice
from ddbdiag.explain.wording import SIGNS
from ddbdiag.model.diagnosis import Diagnosis
from ddbdiag.model.finding import Incident
from ddbdiag.model.snapshot import Snapshot
from ddbdiag.window import Window
from ddbdiag.words import listed

NEAR_SECONDS = 600  # a log or an alarm comes after the throttle, and clocks differ
UNSETTLED_SECONDS = 60
CHOOSE_TIME = "Choose that time with --start and --end."


class Comparison:
    """`fitting` are the incidents that could have caused what the text shows."""

    def __init__(self, answer: Answer, diagnosis: Diagnosis, snapshot: Snapshot, lookup: Lookup) -> None:
        self._answer, self._diagnosis, self._snapshot, self._times = answer, diagnosis, snapshot, lookup.error_times
        self._alarms = [alarm for alarm in answer.alarms if alarm.kind != "other"]
        self._at_the_time = diagnosis.incidents
        self._when = "in the window"
        self._time_advice = "The error may be older than the window (widen it with --since), or too new for CloudWatch."
        if self._times:
            span = _near(Window(self._times[0].start, self._times[-1].end))
            self._at_the_time = [incident for incident in diagnosis.incidents if span.overlaps(incident.window)]
            self._when = "at that time"
            self._time_advice = "The error may be too new for CloudWatch, or its clock may be wrong."
        self.fitting = [incident for incident in self._at_the_time if self._fits(incident)]
        self.gaps = lookup.account_gaps({place.account for place in diagnosis.places})
        self._metrics = "the metrics that could be read" if diagnosis.gaps or self.gaps else "the metrics"

    def warnings(self) -> Iterator[str]:
        yield from map(sign_in_advice, self.gaps)
        yield from self._unaccounted_times()
        yield from self._other_modes()
        yield from self._disagreements()

    def _unaccounted_times(self) -> Iterator[str]:
        """An incident that fits some of the errors says nothing of the first or the last."""
        read, newest = Window(self._snapshot.start, self._snapshot.end), self._diagnosis.newest_data
        if self._times and not any(_near(at).overlaps(read) for at in self._times):
            yield f"The text is dated {self._answer.last_date}, outside the window that was read. {CHOOSE_TIME}"
            return
        for which, at in zip(("first", "last"), self._times, strict=False):
            is_new = newest is not None and at.start + UNSETTLED_SECONDS > newest.timestamp()
            if self._has_incident_at(at, must_be_ongoing=is_new):
                continue
            if not _near(at).overlaps(read):
                yield f"The text's {which} errors lie outside the window that was read. {CHOOSE_TIME}"
            elif is_new and which == "last":
                yield "The text's last errors are newer than CloudWatch's data. Look again in a few minutes."
            elif self.fitting and self._answer.throttled:
                yield f"The text's {which} errors fall in none of the incidents."

    def _has_incident_at(self, at: Window, must_be_ongoing: bool) -> bool:
        near = [incident for incident in self.fitting if incident.window.overlaps(_near(at))]
        return any(incident.ongoing or not must_be_ongoing for incident in near)

    def _other_modes(self) -> Iterator[str]:
        for observed, seen in product(self._snapshot.observed, self._answer.reasons):
            known, place = REASONS.get(seen.reason), observed.place
            if not known or known.limit == "key-range" or not may_be_same_place(seen, place.region, place.account):
                continue
            settings = next((table.settings for table in observed.tables if table.name == seen.table), None)
            if settings and settings.on_demand == (known.limit == "provisioned"):
                yield (
                    f"{seen.table} is {'on-demand' if settings.on_demand else 'provisioned'} today, and {seen.reason} "
                    "cannot happen in that mode. The error is older than a switch, or from another table of that name."
                )

    def _disagreements(self) -> Iterator[str]:
        reasons = [seen for seen in self._answer.reasons if seen.table]
        alarms = [alarm for alarm in self._alarms if alarm.table and alarm.shows_throttling]
        for seen in filter(self._was_read, reasons):
            yield from self._disagreement_with(seen)
        for alarm in filter(self._was_read, alarms):
            yield from self._disagreement_with_alarm(alarm)
        if self._answer.throttled and not (reasons or alarms or self.fitting):
            yield (
                f"The text shows throttling, but nothing in {self._metrics} fits it. {self._time_advice} "
                "It may also be from another account or Region."
            )

    def _was_read(self, named: ReasonSeen | Alarm) -> bool:
        unread = [gap for gap in self._diagnosis.gaps if gap.kind == "named-table" and gap.table == named.table]
        return not any(named.account in (None, gap.account) for gap in unread)

    def _disagreement_with(self, seen: ReasonSeen) -> Iterator[str]:
        here = [incident for incident in self._at_the_time if _names_lane(seen, incident)]
        said = f"The error says {seen.reason} on {describe_resource(seen)}, but {self._metrics}"
        if not here:
            yield f"{said} show no such throttling {self._when}. {self._time_advice}"
        elif all(incident.reason not in (None, seen.reason) for incident in here):
            shown = listed(sorted({str(incident.reason) for incident in here}))
            yield f"{said} mainly show {shown}. The error may be from another time, or two limits may be in play."

    def _disagreement_with_alarm(self, alarm: Alarm) -> Iterator[str]:
        if not any(_could_set_off(alarm, incident) for incident in self._at_the_time):
            said = f"An alarm on {alarm.metric} fired for {describe_resource(alarm)}"
            yield f"{said}, but {self._metrics} show no such throttling {self._when}."

    def _fits(self, incident: Incident) -> bool:
        answer = self._answer
        if any(_could_set_off(alarm, incident) for alarm in self._alarms if alarm.firing is not False):
            return True
        if answer.reasons:
            return any(
                _names_lane(reason, incident) and incident.reason in (None, reason.reason) for reason in answer.reasons
            )
        strongest = "yes" if answer.throttled else "possible"
        signs = [SIGNS[seen.id] for seen in answer.signs if seen.throttle == strongest]
        return any(sign.fits(incident.reason) and (incident.index or not sign.index_only) for sign in signs)


def _near(span: Window) -> Window:
    return Window(span.start - NEAR_SECONDS, span.end + NEAR_SECONDS)


def _names_lane(reason: ReasonSeen, incident: Incident) -> bool:
    return (
        reason.table in (None, incident.table)
        and may_be_same_place(reason, incident.region, incident.account)
        and reason.index in (None, incident.index)
        and reason.reason.startswith("Index") == (incident.index is not None)
        and reason.operation in (None, incident.operation)
    )


def _could_set_off(alarm: Alarm, incident: Incident) -> bool:
    """An index's throttling shows in its table's metrics too."""
    metric = alarm.metric if alarm.kind == "throttle" and alarm.metric else ""
    directions = [operation for operation in OPERATIONS if operation.title() in metric]
    named = (alarm.table, incident.table), (alarm.index, incident.index or "")
    return (
        all(said in (None, name, name.lower()) for said, name in named)
        and may_be_same_place(alarm, incident.region, incident.account)
        and incident.operation in (directions or OPERATIONS)
    )
