"""The notifications that are due in one pass, with its store or without."""

from ddbdiag.watch import notices
from ddbdiag.watch.alerts import Alert
from ddbdiag.watch.notify import notifications
from ddbdiag.watch.notify.notifications import ENDINGS, Event, Notification, Update
from ddbdiag.watch.notify.receivers import OUTPUT, Receiver
from ddbdiag.watch.notify.router import Router
from ddbdiag.watch.session import StateSession
from ddbdiag.watch.settings import CronSettings
from ddbdiag.window import MINUTE

LATE_SHARE = 1.5  # of `every`; a longer wait since the last finished pass means that one went unrecorded
SERIOUS_WITHIN_SECONDS, REMINDER_SECONDS = 10 * MINUTE, 30 * MINUTE
NO_ENDING = ("budget", "memory", "abandoned")  # kinds of alert whose end is worth no message


class Outbox:
    """`blind` says that this pass could see nothing."""

    def __init__(self, settings: CronSettings, session: StateSession, router: Router, now: int, blind: bool) -> None:
        self.settings, self.router, self.now = settings, router, now
        self._session, self._state, self._blind = session, session.state, blind
        self._outage_log, self._store_alert = session.outage_log, notices.store_unusable(session.job)
        self._outage_digest_key = f"{self._store_alert.dedup_key}-many"
        for receiver in (*router.receivers, OUTPUT):
            self._state.receivers.setdefault(receiver.key, now)
        # The state takes in all that was logged before this time.
        self._saved_at = max(self._state.finished_at, self._state.stateless_until)
        self._catch_up_with_outage()

    def due(self, receivers: list[Receiver], skip: tuple[str, ...] = ()) -> dict[Receiver, list[Notification]]:
        """`skip` names kinds of alert to leave out."""
        alerts = self._without_store() if self._session.failure else self._state.alerts.all
        failing = {alert.where for alert in self._state.alerts.of_kind("undelivered") if not alert.clear_since}
        routed = [(alert, self.router.keys_for(alert, self.now, failing)) for alert in alerts if alert.kind not in skip]
        return {
            receiver: self._events(receiver, routed) if receiver.holds_alerts else self._messages(receiver, routed)
            for receiver in receivers
        }

    def log_delivery(self, notification: Notification, receiver: Receiver) -> None:
        notification.log_delivery(receiver.key, self.now)
        for event, alert in notification.updates if self._session.failure else ():
            self._outage_log.add(alert, receiver.key, event)

    def _event_for(self, alert: Alert, receiver: Receiver, keys: set[str]) -> Event | None:
        """Nobody is paged for what is over, unless nobody would hear of it otherwise."""
        is_last_resort = alert.ended_unheard and self.router.only_pages(keys)
        was_there = alert.ends_at >= self._state.receivers[receiver.key]
        takes_history = alert.is_missed or (was_there and (is_last_resort or not receiver.holds_alerts))
        return notifications.event_for(alert, receiver.key, receiver.key in keys, takes_history)

    def _messages(self, receiver: Receiver, routed: list[tuple[Alert, set[str]]]) -> list[Notification]:
        troubled = {alert.where for alert, keys in routed if receiver.key in keys and not alert.ends_at}
        updates = []
        for alert, keys in routed:
            event = self._event_for(alert, receiver, keys)
            if event == "resolved" and alert.incident and alert.where in troubled:
                event = "partly resolved"
            if event and not self.router.is_muted(alert, self.now) and not (alert.ends_at and alert.kind in NO_ENDING):
                updates.append(Update(event, alert))
        return notifications.as_messages(self._rationed(updates, receiver) if self._session.failure else updates)

    def _events(self, receiver: Receiver, routed: list[tuple[Alert, set[str]]]) -> list[Notification]:
        """Resolving comes last, to hold up no page."""
        raised, endings, in_use = [], [], set()
        for alert, keys in routed:
            entry, is_routed = alert.entry(receiver.key), receiver.key in keys
            event = self._event_for(alert, receiver, keys)
            if event and event not in ENDINGS:
                raised.append(Update(event, alert))
            elif not alert.ends_at:
                in_use.add(entry.dedup_key)
            elif not entry.resolved and (keys_to_end := self._keys_of(alert, entry.dedup_key, is_routed)):
                endings.append((Update("resolved", alert), keys_to_end))
        digest_key = self._outage_digest_key if self._session.failure else None
        triggers = notifications.as_triggers(raised, receiver.key, digest_key)
        in_use.update(trigger.dedup_keys[0] for trigger in triggers)
        return triggers + notifications.as_resolves(endings, in_use)

    def _keys_of(self, alert: Alert, logged_key: str, is_routed: bool) -> list[str]:
        """Those under which PagerDuty may hold it, with any that a pass without the store may have used."""
        keys = [logged_key] if logged_key else []
        if alert.kind == "store":
            return [*keys, alert.dedup_key, self._outage_digest_key]
        if alert.incident and is_routed and alert.starts_at <= self._state.stateless_until:
            return [*keys, alert.dedup_key, f"ddbdiag-{self._state.records[alert.incident].incident.problem}"]
        return keys

    def _without_store(self) -> list[Alert]:
        """Only open problems and the failure itself are told, since a later pass can work out their keys."""
        found = notices.store_unusable(self._session.job, str(self._session.failure), self._blind)
        self._outage_log.copy_into([self._state.alerts.hold(found, self.now)], self._saved_at)
        return [found, *self._state.alerts.of_kind("problem")]

    def _rationed(self, updates: list[Update], receiver: Receiver) -> list[Update]:
        """Where no log may outlast the pass, the clock decides: what has just begun, and the rest each half hour."""
        every, is_writable = self.settings.schedule.every, self._outage_log.begin()
        has_log = is_writable and (self._outage_log.exists or not self.settings.state_is_in_s3)
        waits = max((entry.wait for entry in self.settings.entries), default=0)
        young_since = self.now - SERIOUS_WITHIN_SECONDS - 2 * every - waits
        is_reminder = has_log or receiver is OUTPUT or self.now % REMINDER_SECONDS < every
        rationed = []
        for event, alert in updates:
            if alert.incident and alert.starts_at >= young_since:
                rationed.append(Update(event, alert))
            elif is_reminder:
                rationed.append(Update("ongoing" if event == "new" else event, alert))
        return rationed

    def _catch_up_with_outage(self) -> None:
        """With the state in S3, a pass that could not use it may have run in a container that is gone with its log.

        Missed passes are then the only sign, and the store's alert is resolved once passes have been steady again.
        """
        state, settings, now, has_log = self._state, self.settings, self.now, self._outage_log.exists
        missed_a_pass = settings.state_is_in_s3 and state.finished_at < now - LATE_SHARE * settings.schedule.every
        if has_log or missed_a_pass:
            state.stateless_until = now
            state.alerts.hold(self._store_alert, now)
        just_ended = [alert for alert in state.alerts.ended if alert.ends_at == now]
        self._outage_log.copy_into([*just_ended, *state.alerts.open.values()], self._saved_at)
        steady_seconds = settings.config.cron.blind_passes * settings.schedule.every
        for alert in state.alerts.of_kind("store") if not self._session.failure else ():
            state.alerts.release(alert, now, 0 if has_log else steady_seconds)
