"""How bad an episode is: by the work left undone and for how long, since events only show how callers retry."""

from ddbdiag.analysis.demand import HARM_MINUTES, Harm
from ddbdiag.analysis.incidents import Episode
from ddbdiag.config import SeverityLevels
from ddbdiag.model.diagnosis import Severity

SUSTAINED_MINUTES = 30
BLIP_ALLOWANCE = 5  # what is over in moments has to be this much larger to be worth a message


def severity_of(episode: Episode, harms: list[Harm], levels: SeverityLevels) -> Severity:
    """Callers that slow down hide their losses, so time at a limit counts as reaching the usual levels."""
    usual, held_minutes = SeverityLevels(), int(episode.held.sum())
    least = Harm(0, 0)
    if held_minutes >= SUSTAINED_MINUTES and episode.ongoing:
        least = Harm(usual.critical_share, usual.critical_events)
    elif held_minutes >= HARM_MINUTES:
        least = Harm(usual.warning_share, usual.warning_events)

    def reached(share: float, events: int) -> bool:
        """Without consumption there is no share, and the count of events decides alone."""
        return any(
            max(harm.events, least.events) >= events
            and (harm.undone_share is None or max(harm.undone_share, least.undone_share or 0) >= share)
            for harm in harms
        )

    if episode.is_past_blip:
        return "warning" if reached(BLIP_ALLOWANCE * levels.warning_share, levels.warning_events) else "info"
    if reached(levels.critical_share, levels.critical_events):
        return "critical"
    return "warning" if reached(levels.warning_share, levels.warning_events) else "info"
