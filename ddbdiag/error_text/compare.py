"""Holds what the text says against what the metrics show."""

from collections.abc import Iterator
from datetime import timedelta

from ddbdiag.dynamodb.limits import REASONS
from ddbdiag.error_text.answer import Answer, ReasonSeen
from ddbdiag.error_text.meanings import SIGNS
from ddbdiag.model.diagnosis import Diagnosis, Incident
from ddbdiag.model.snapshot import Gap, Snapshot
from ddbdiag.words import counted, listed

MOST_WARNINGS = 20
UNREAD_TABLE = "the table that the error names"
_ELSEWHEN = "The error may be older than the window (widen it with --since), or too new for CloudWatch."


def reconcile(answer: Answer, diagnosis: Diagnosis, snapshot: Snapshot) -> list[str]:
    """Put first the incidents that fit the text, record each mismatch in both, and return those incidents' ids."""
    accounts = sorted({place.account for place in diagnosis.places})
    warnings = []
    for account in sorted({reason.account for reason in answer.reasons if reason.account} - set(accounts)):
        why = f"it is not among the accounts that were read ({listed(accounts) or 'none'})"
        diagnosis.gaps.append(Gap(account, None, None, "the account that the error names", why))
        warnings.append(
            f"The error is from account {account}, but {why}. Any table here only shares the name. "
            "Choose that account with --profile or --role-arn."
        )
    # No time zone is more than 12 hours behind UTC.
    if answer.last_date and answer.last_date < f"{diagnosis.start - timedelta(hours=12):%Y-%m-%d}":
        warnings.append(
            f"The text is dated {answer.last_date}, before the window that was read. Choose that day with --start."
        )
    diagnosis.complete = not diagnosis.gaps
    fitting = [incident.id for incident in diagnosis.incidents if _fits(answer, incident)]
    diagnosis.incidents.sort(key=lambda incident: incident.id not in fitting)
    warnings += _other_modes(answer, snapshot)
    warnings += _disagreements(answer, diagnosis, bool(fitting))
    warnings = list(dict.fromkeys(warnings))[:MOST_WARNINGS]
    answer.warnings += warnings
    diagnosis.warnings += warnings
    if fitting and not any(reason.table for reason in answer.reasons):
        diagnosis.notes.append(
            f"The error names no table. It fits {len(fitting):,} of {counted(len(diagnosis.incidents), 'incident')}: "
            "check that the table and the time are yours."
        )
    return fitting


def _other_modes(answer: Answer, snapshot: Snapshot) -> Iterator[str]:
    tables = {(it.place.region, table.name): table.settings for it in snapshot.observed for table in it.tables}
    for reason in answer.reasons:
        known, settings = REASONS.get(reason.reason), tables.get((reason.region or "", reason.table or ""))
        if known and settings and known.limit != "key-range" and settings.on_demand == (known.limit == "provisioned"):
            yield (
                f"{reason.table} is {'on-demand' if settings.on_demand else 'provisioned'} today, and {reason.reason} "
                "cannot happen in that mode. The error is older than a switch, or from another table of that name."
            )


def _disagreements(answer: Answer, diagnosis: Diagnosis, any_fits: bool) -> Iterator[str]:
    named = [reason for reason in answer.reasons if reason.table]
    metrics = "the metrics" if diagnosis.complete else "the metrics that could be read"
    for reason in named:
        if any(gap.table == reason.table and gap.what == UNREAD_TABLE for gap in diagnosis.gaps):
            continue
        here = [incident for incident in diagnosis.incidents if _same_lane(reason, incident)]
        said = f"The error says {reason.reason} on {reason.resource}, but {metrics}"
        if not here:
            yield f"{said} show no such throttling in the window. {_ELSEWHEN}"
        elif all(incident.reason not in (None, reason.reason) for incident in here):
            shown = listed(sorted({str(incident.reason) for incident in here}))
            yield f"{said} mainly show {shown}. The error may be from another time, or two limits may be in play."
    if answer.throttled and not named and not any_fits:
        yield (
            f"The text shows throttling, but nothing in {metrics} fits it. {_ELSEWHEN} "
            "It may also be from another account or Region."
        )


def _same_lane(reason: ReasonSeen, incident: Incident) -> bool:
    return (
        reason.table in (None, incident.table)
        and reason.region in (None, incident.region)
        and reason.index in (None, incident.index)
        and reason.reason.startswith("Index") == (incident.index is not None)
        and reason.operation in (None, incident.operation)
    )


def _fits(answer: Answer, incident: Incident) -> bool:
    if answer.reasons:
        return any(
            _same_lane(reason, incident)
            and reason.account in (None, incident.account)
            and incident.reason in (None, reason.reason)
            for reason in answer.reasons
        )
    signs = [SIGNS[sign.id] for sign in answer.signs if sign.throttle == ("yes" if answer.throttled else "possible")]
    return any(sign.fits(incident.reason) and (incident.index or not sign.index_only) for sign in signs)
