"""Which tables one pass covers, and whether it leaves out any that the scheduled job watches."""

from ddbdiag.aws.selection import Selection
from ddbdiag.collect.polling import Poll
from ddbdiag.config import Config
from ddbdiag.model.finding import Incident
from ddbdiag.model.place import Place
from ddbdiag.watch.settings import CronSettings
from ddbdiag.watch.state import State


class Scope:
    """A narrower pass is taken to be made `by_hand` until no wider one has come for `settings.wait` seconds.

    From then on its scope is the job's, and goes into the state.
    """

    def __init__(self, settings: CronSettings, state: State, poll: Poll) -> None:
        self._poll, self._selection, now = poll, Selection(settings.config), poll.snapshot.taken_at
        self._blinding = [gap for gap in poll.snapshot.coverage.gaps if gap.meaning.hides_throttling]
        unseen = tuple(gap.place_key for gap in self._blinding)
        tried = {*poll.cursors, *(place for place in state.places if place.startswith(unseen))}
        is_narrower = not tried >= state.places or self._chooses_other_tables(settings.config, state.selection)
        state.narrowed_since = (state.narrowed_since or now) if is_narrower else 0
        self.by_hand = is_narrower and now - state.narrowed_since < settings.wait
        if poll.cursors and not self.by_hand:
            state.selection, state.places, state.narrowed_since = poll.selection, tried, 0

    def covers(self, incident: Incident) -> bool:
        """Whether the pass read its table or tried to."""
        place = Place(account=incident.account, region=incident.region)
        was_read = place.key in self._poll.cursors and self._selection.wants(place, incident.table)
        return was_read or self.is_unseen(incident)

    def is_unseen(self, incident: Incident) -> bool:
        return any(gap.covers(incident.account, incident.region, incident.table) for gap in self._blinding)

    def _chooses_other_tables(self, config: Config, usual: str) -> bool:
        return bool(self._poll.cursors and (config.tables or config.exclude)) and usual not in (
            "",
            self._poll.selection,
        )
