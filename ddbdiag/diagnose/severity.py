"""How bad an episode is: by the work left undone and for how long, since events only show how callers retry."""

from ddbdiag.analysis.demand import HARM_MINUTES, Harm
from ddbdiag.analysis.incidents import Episode
from ddbdiag.analysis.keys import top_key_load
from ddbdiag.config import SeverityLevels
from ddbdiag.model.finding import Severity

SUSTAINED_MINUTES = 30
FULL_KEY = 0.8  # of a partition, by Contributor Insights
BLIP_ALLOWANCE = 5  # what is over in moments has to be this much larger to be worth a message


def severity_of(episode: Episode, harms: list[Harm], levels: SeverityLevels) -> Severity:
    """Callers that slow down hide their losses, so time at a limit counts as reaching the usual levels."""
    usual, least, (surely, possibly) = SeverityLevels(), Harm(0, 0), episode.holding
    held = possibly if top_key_load(episode) >= FULL_KEY else surely
    # Sums over an hour cannot show how hard the worst minutes were.
    is_hidden = episode.resolution > 5 and episode.events.sum() >= usual.critical_events
    if held.sum() >= SUSTAINED_MINUTES and episode.ongoing:
        least = Harm(usual.critical_share, usual.critical_events)
    elif possibly.sum() >= HARM_MINUTES or is_hidden:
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
