"""How bad a finding is. Incidents, risks, a launch and a plan all ask here."""

from collections.abc import Iterable

import numpy as np

from ddbdiag.analysis.arrays import Values
from ddbdiag.analysis.demand import HARM_MINUTES, Harm
from ddbdiag.analysis.incidents import Episode
from ddbdiag.analysis.keys import top_key_load
from ddbdiag.config import SeverityLevels
from ddbdiag.model.finding import SEVERITIES, Severity
from ddbdiag.window import MINUTE

SUSTAINED_MINUTES = 30
FULL_KEY = 0.8  # of a partition, by Contributor Insights
BLIP_ALLOWANCE = 5  # what is over in moments has to be this much larger to be worth a message
WORST_REPLAYED_MINUTES = 5


def incident_severity(episode: Episode, harms: list[Harm], levels: SeverityLevels) -> Severity:
    """By the work left undone and for how long, since events only show how callers retry."""
    least = _least_harm(episode)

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


def risk_severity(of_rule: Severity, does_harm: bool) -> Severity:
    """A rule's warning is critical once the harm is no longer a matter of margin, as when the limit is reached."""
    return "critical" if of_rule == "warning" and does_harm else of_rule


def refuses_critical_share(refused: Values, wanted: Values, levels: SeverityLevels) -> bool:
    """Whether a replay's worst minutes would be a critical incident. Both are units a second, minute by minute."""
    refused, wanted = (np.convolve(rates, np.ones(WORST_REPLAYED_MINUTES)) for rates in (refused, wanted))
    return bool(((refused >= levels.critical_share * wanted) & (MINUTE * refused >= levels.critical_events)).any())


def worst_severity(severities: Iterable[Severity]) -> Severity:
    return max(severities, key=SEVERITIES.index)


def _least_harm(episode: Episode) -> Harm:
    """Callers that slow down hide their losses, so time at a limit counts as reaching the usual levels."""
    usual, (surely, possibly) = SeverityLevels(), episode.at_limit
    held = possibly if top_key_load(episode) >= FULL_KEY else surely
    if held.sum() >= SUSTAINED_MINUTES and episode.ongoing:
        return Harm(usual.critical_share, usual.critical_events)
    # Sums over an hour cannot show how hard the worst minutes were.
    is_hidden = episode.is_coarse and episode.events.sum() >= usual.critical_events
    if possibly.sum() >= HARM_MINUTES or is_hidden:
        return Harm(usual.warning_share, usual.warning_events)
    return Harm(0, 0)
