"""What came of a fix, in words."""

from ddbdiag.analysis.incidents import Episode
from ddbdiag.findings.events import change_in_words
from ddbdiag.model.finding import PROVING_MINUTES, Recovery, moment
from ddbdiag.words import counted, number


def recovery_of(episode: Episode) -> Recovery | None:
    if not (easing := episode.easing):
        return None
    clean, traffic = counted(easing.clean_minutes, "clean minute"), number(easing.traffic)
    short = "it lives on burst credit" if easing.traffic > easing.old_limit else "it throttled again"
    result = {
        "confirmed": f"That worked: {clean} since, at up to {traffic} units a second, which is above the old limit.",
        "not-enough": f"That was not enough: {short}.",
        "waiting": f"It is too early to tell: {clean} so far, of the {PROVING_MINUTES} that would prove it.",
        "untested": "That is untested: the traffic fell below the old limit.",
    }[easing.state]
    text = f"{change_in_words(easing.change, episode.lane.operation) or 'Someone eased the limit.'} {result}"
    return Recovery(easing.state, moment(easing.change.at), easing.clean_minutes, text)
