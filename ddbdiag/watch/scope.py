"""Which tables one pass covers, and whether it leaves out any that the scheduled job watches."""

from ddbdiag.aws.selection import Selection
from ddbdiag.collect.polling import Poll
from ddbdiag.model.finding import Incident
from ddbdiag.model.place import Place
from ddbdiag.watch.settings import CronSettings
from ddbdiag.watch.state import State


class Scope:
    """A narrower pass is taken to be made `by_hand` until no wider one has come for `settings.wait` seconds.

    From then on its scope is the job's, and goes into the state.
    """

    def __init__(self, settings: CronSettings, state: State, poll: Poll) -> None:
        self._poll, self._selection, config = poll, Selection(settings.config), settings.config
        self._blinding = [gap for gap in poll.snapshot.coverage.gaps if gap.meaning.hides_throttling]
        unseen, now = tuple(gap.place_key for gap in self._blinding), poll.snapshot.taken_at
        tried = {*poll.cursors, *(place for place in state.places if place.startswith(unseen))}
        has_other_tables = (config.tables or config.exclude) and state.selection not in ("", poll.selection)
        is_narrower = bool(poll.cursors and has_other_tables) or not tried >= state.places
        state.narrowed_since = (state.narrowed_since or now) if is_narrower else 0
        self.by_hand = is_narrower and now - state.narrowed_since < settings.wait
        if poll.cursors and not self.by_hand:
            state.selection, state.places, state.narrowed_since = poll.selection, tried, 0

    def covers(self, incident: Incident) -> bool:
        """Whether the pass read its table or tried to."""
        account, region, table = incident.account, incident.region, incident.table
        if any(gap.covers(account, region, table) for gap in self._blinding):
            return True
        place = Place(account=account, region=region)
        return place.key in self._poll.cursors and self._selection.wants(place, table)
