"""What came of a fix, in words."""

from ddbdiag.analysis.incidents import Episode
from ddbdiag.diagnose.events import change_in_words
from ddbdiag.model.finding import PROVING_MINUTES, Recovery, moment
from ddbdiag.words import counted, number


def recovery_of(episode: Episode) -> Recovery | None:
    if not (fix := episode.fix_outcome):
        return None
    clean, traffic = counted(fix.clean_minutes, "clean minute"), number(fix.traffic)
    cut = fix.undone_by and change_in_words(fix.undone_by, episode.lane.operation)
    too_soon = f"It is too early to tell: {clean} so far"
    if episode.in_past_window:
        too_soon = f"The window ends too soon to tell: it has {clean}"
    result = {
        "confirmed": f"That worked: {clean} followed, at up to {traffic} units a second, above the old limit.",
        "waiting": f"{too_soon}, of the {PROVING_MINUTES} that would prove it.",
        "throttled": "That was not enough: it throttled again.",
        "on-credit": "That was not enough: only burst credit carried the traffic.",
        "undone": f"That has been undone. {cut or 'The limit has been lowered again.'}",
        "untested": "That is untested: it came after the minutes that were read.",
        "traffic-left": "That is untested: the traffic fell below the old limit.",
        "peak-would-not-fit": "That is untested: the peak did not come back, and it would not fit.",
    }[fix.reason or fix.state]
    text = f"{change_in_words(fix.change, episode.lane.operation) or 'Someone eased the limit.'} {result}"
    return Recovery(fix.state, moment(fix.change.at), fix.clean_minutes, text)
