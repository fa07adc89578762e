"""What came of a fix, in words."""

from ddbdiag.analysis.incidents import Episode
from ddbdiag.diagnose.events import change_in_words
from ddbdiag.model.finding import PROVING_MINUTES, Incident, Recovery, moment
from ddbdiag.words import counted, number


def recovery_of(episode: Episode) -> Recovery | None:
    if not (easing := episode.easing):
        return None
    clean, traffic = counted(easing.clean_minutes, "clean minute"), number(easing.traffic)
    cut = easing.undone_by and change_in_words(easing.undone_by, episode.lane.operation)
    result = {
        "confirmed": f"That worked: {clean} followed, at up to {traffic} units a second, which is above the old limit.",
        "waiting": f"It is too early to tell: {clean} so far, of the {PROVING_MINUTES} that would prove it.",
        "throttled": "That was not enough: it throttled again.",
        "on-credit": "That was not enough: it lives on burst credit.",
        "undone": f"That has been undone. {cut or 'The limit has been lowered again.'}",
        "untested": "That is untested: it came after the minutes that were read.",
        "traffic-left": "That is untested: the traffic fell below the old limit.",
        "peak-would-not-fit": "That is untested: the peak has not come back, and it would not fit.",
    }[easing.reason or easing.state]
    text = f"{change_in_words(easing.change, episode.lane.operation) or 'Someone eased the limit.'} {result}"
    return Recovery(easing.state, moment(easing.change.at), easing.clean_minutes, text)


def relapse_warning(incident: Incident) -> str | None:
    """Quiet minutes are no all-clear while the fix is known to fall short."""
    if incident.ongoing or incident.severity == "info" or not incident.recovery:
        return None
    warning = f"{incident.table} is quiet, but can throttle again. {incident.recovery.text}"
    return warning if incident.recovery.state == "not-enough" else None
