"""Holds what the text says against what the metrics show."""

from collections.abc import Iterator

from ddbdiag.dynamodb.limits import OPERATIONS, REASONS
from ddbdiag.explain.alarms import Alarm
from ddbdiag.explain.answer import Answer, ReasonSeen, describe_resource
from ddbdiag.explain.meanings import SIGNS
from ddbdiag.model.coverage import Gap
from ddbdiag.model.diagnosis import Diagnosis
from ddbdiag.model.finding import Incident
from ddbdiag.model.snapshot import Snapshot
from ddbdiag.window import Window
from ddbdiag.words import listed

NEAR_SECONDS = 600  # a log or an alarm comes after the throttle, and clocks differ
UNSETTLED_SECONDS = 60
CHOOSE_TIME = "Choose that time with --start and --end."


class Comparison:
    """`error_times` holds when the text's first and last errors may have happened, if it says."""

    def __init__(self, answer: Answer, diagnosis: Diagnosis, snapshot: Snapshot, error_times: list[Window]) -> None:
        self._answer, self._diagnosis, self._snapshot, self._times = answer, diagnosis, snapshot, error_times
        self._span = error_span = _near(Window(error_times[0].start, error_times[-1].end)) if error_times else None
        self._alarms = [alarm for alarm in answer.alarms if alarm.kind != "other"]
        self._at_the_time = [it for it in diagnosis.incidents if not error_span or error_span.overlaps(it.window)]
        self.fitting = [incident for incident in self._at_the_time if self._fits(incident)]
        read = sorted({place.account for place in diagnosis.places})
        named = {it.account for it in answer.named_places if it.account}
        why = f"it is not among the accounts that were read ({listed(read) or 'none'})"
        self.gaps = [Gap("named-account", why, account) for account in sorted(named - set(read))]

    def warnings(self) -> Iterator[str]:
        for gap in self.gaps:
            yield (
                f"The error is from account {gap.account}, but {gap.why}. Any table here only shares the name. "
                "Choose that account with --profile or --role-arn."
            )
        yield from self._unaccounted_times()
        yield from self._other_modes()
        yield from self._disagreements()

    def _unaccounted_times(self) -> Iterator[str]:
        """An incident that fits some of the errors says nothing of the first or the last."""
        read, newest = Window(self._snapshot.start, self._snapshot.end), self._diagnosis.newest_data
        if not self._times:
            return
        if not any(_near(at).overlaps(read) for at in self._times):
            yield f"The text is dated {self._answer.last_date}, outside the window that was read. {CHOOSE_TIME}"
            return
        for which, at in zip(("first", "last"), self._times, strict=True):
            is_new = newest and at.start + UNSETTLED_SECONDS > newest.timestamp()
            if any(it.window.overlaps(_near(at)) and (it.ongoing or not is_new) for it in self.fitting):
                continue
            if not _near(at).overlaps(read):
                yield f"The text's {which} errors lie outside the window that was read. {CHOOSE_TIME}"
            elif is_new and which == "last":
                yield "The text's last errors are newer than CloudWatch's data. Look again in a few minutes."
            elif self.fitting and self._answer.throttled:
                yield f"The text's {which} errors fall in none of the incidents."

    def _other_modes(self) -> Iterator[str]:
        observed = self._snapshot.observed
        tables = {(it.place.region, table.name): table.settings for it in observed for table in it.tables}
        for reason in self._answer.reasons:
            known, settings = REASONS.get(reason.reason), tables.get((reason.region or "", reason.table or ""))
            if (
                known
                and settings
                and known.limit != "key-range"
                and settings.on_demand == (known.limit == "provisioned")
            ):
                yield (
                    f"{reason.table} is {'on-demand' if settings.on_demand else 'provisioned'} today, and "
                    f"{reason.reason} cannot happen in that mode. The error is older than a switch, or from another "
                    "table of that name."
                )

    def _disagreements(self) -> Iterator[str]:
        answer, gaps = self._answer, self._diagnosis.gaps
        unread = {gap.table for gap in gaps if gap.kind == "named-table"}
        metrics = "the metrics that could be read" if gaps or self.gaps else "the metrics"
        if self._span:
            when, elsewhen = "at that time", "The error may be too new for CloudWatch, or its clock may be wrong."
        else:
            when = "in the window"
            elsewhen = "The error may be older than the window (widen it with --since), or too new for CloudWatch."
        reasons = [reason for reason in answer.reasons if reason.table]
        alarms = [alarm for alarm in self._alarms if alarm.table and alarm.shows_throttling]
        for reason in (reason for reason in reasons if reason.table not in unread):
            here = [incident for incident in self._at_the_time if _same_lane(reason, incident)]
            said = f"The error says {reason.reason} on {reason.resource}, but {metrics}"
            if not here:
                yield f"{said} show no such throttling {when}. {elsewhen}"
            elif all(incident.reason not in (None, reason.reason) for incident in here):
                shown = listed(sorted({str(incident.reason) for incident in here}))
                yield f"{said} mainly show {shown}. The error may be from another time, or two limits may be in play."
        for alarm in (alarm for alarm in alarms if alarm.table not in unread):
            if not any(_could_set_off(alarm, incident) for incident in self._at_the_time):
                resource = describe_resource(alarm.table or "", alarm.index, alarm.region)
                yield f"An alarm on {alarm.metric} fired for {resource}, but {metrics} show no such throttling {when}."
        if answer.throttled and not (reasons or alarms or self.fitting):
            yield (
                f"The text shows throttling, but nothing in {metrics} fits it. {elsewhen} "
                "It may also be from another account or Region."
            )

    def _fits(self, incident: Incident) -> bool:
        answer = self._answer
        if any(_could_set_off(alarm, incident) for alarm in self._alarms if alarm.firing is not False):
            return True
        if answer.reasons:
            return any(
                _same_lane(reason, incident)
                and reason.account in (None, incident.account)
                and incident.reason in (None, reason.reason)
                for reason in answer.reasons
            )
        signs = [SIGNS[it.id] for it in answer.signs if it.throttle == ("yes" if answer.throttled else "possible")]
        return any(sign.fits(incident.reason) and (incident.index or not sign.index_only) for sign in signs)


def _near(span: Window) -> Window:
    return Window(span.start - NEAR_SECONDS, span.end + NEAR_SECONDS)


def _same_lane(reason: ReasonSeen, incident: Incident) -> bool:
    return (
        reason.table in (None, incident.table)
        and reason.region in (None, incident.region)
        and reason.index in (None, incident.index)
        and reason.reason.startswith("Index") == (incident.index is not None)
        and reason.operation in (None, incident.operation)
    )


def _could_set_off(alarm: Alarm, incident: Incident) -> bool:
    """An index's throttling shows in its table's metrics too."""
    directions = [it for it in OPERATIONS if it.title() in (alarm.metric or "")] if alarm.kind == "throttle" else []
    named = (alarm.table, incident.table), (alarm.index, incident.index or "")
    return (
        all(said in (None, name, name.lower()) for said, name in named)
        and alarm.region in (None, incident.region)
        and alarm.account in (None, incident.account)
        and incident.operation in (directions or OPERATIONS)
    )
