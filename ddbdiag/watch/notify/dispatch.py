"""Telling everyone what is due. Receivers go side by side, so that one that hangs holds up no other."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from ddbdiag.model.finding import SEVERITIES, Severity
from ddbdiag.watch import notices
from ddbdiag.watch.alerts import Alert
from ddbdiag.watch.notify.messages import Writer
from ddbdiag.watch.notify.notifications import Notification, Update
from ddbdiag.watch.notify.outbox import Outbox
from ddbdiag.watch.notify.receivers import Receiver, Transport, Undelivered, Unusable
from ddbdiag.watch.session import StateSession
from ddbdiag.words import listed

ABOUT_RECEIVERS = ("undelivered", "abandoned")


class Dispatched(NamedTuple):
    """`unheard` is true if something that was due reached nobody at all, or an address is missing."""

    failures: list[str]
    unheard: bool


class _Attempt(NamedTuple):
    """What came of one receiver's notifications. `why` is set if it failed."""

    any_arrived: bool
    unsent: list[Update]
    why: str


class Dispatcher:
    def __init__(self, outbox: Outbox, session: StateSession, writer: Writer, transport: Transport) -> None:
        self._outbox, self._session, self._writer, self._transport = outbox, session, writer, transport
        self._alerts, self._receivers = session.state.alerts, outbox.router.receivers

    def dispatch(self) -> Dispatched:
        """The first round shows which receivers work. In the second, those stand in for the rest, and hear of them."""
        first = self._round(self._receivers, skip=ABOUT_RECEIVERS)
        self._update_undelivered(first)
        self._update_abandoned()
        second = self._round([receiver for receiver in self._receivers if not first[receiver].why])
        attempts = (first | second).values()
        now, router = self._outbox.now, self._outbox.router
        unroutable = [one for one in self._alerts.all if one.ends_at in (0, now) and router.is_unroutable(one, now)]
        failures = [attempt.why for attempt in attempts if attempt.why] + [_nobody_hears(one) for one in unroutable]
        unheard = any(not update.alert.is_known for attempt in attempts for update in attempt.unsent)
        lacks_address = any(isinstance(receiver, Unusable) for receiver in self._receivers)
        return Dispatched(failures, unheard or lacks_address or bool(unroutable))

    def _round(self, receivers: list[Receiver], skip: tuple[str, ...] = ()) -> dict[Receiver, _Attempt]:
        session, due = self._session, self._outbox.due(receivers, skip)
        if any(due.values()) and not session.failure:
            logs = [(alert, dict(alert.log)) for alert in self._alerts.all]
            for receiver, notifications in due.items():
                for notification in notifications:
                    notification.log_attempt(receiver.key)
            if not session.save():  # then only keys that a later pass can work out may be used
                for alert, log in logs:
                    alert.log = log
                due = {receiver: [] for receiver in due} if session.overtaken else self._outbox.due(receivers, skip)
        with ThreadPoolExecutor(len(due) or 1) as pool:
            return dict(zip(due, pool.map(self._send, due, due.values()), strict=True))

    def _send(self, receiver: Receiver, notifications: list[Notification]) -> _Attempt:
        sent, why = 0, ""
        try:
            for notification in notifications:
                receiver.send(self._writer.message(notification), self._transport)
                self._outbox.log_delivery(notification, receiver)
                sent += 1
        except Undelivered as error:
            why = f"A message to {receiver.name} was not delivered, and will be tried again: {error}."
        if sent:
            self._session.save()
        unsent = [update for notification in notifications[sent:] for update in notification.updates]
        return _Attempt(bool(sent), unsent, receiver.why if isinstance(receiver, Unusable) else why)

    def _update_undelivered(self, attempts: dict[Receiver, _Attempt]) -> None:
        """One that is gone may only be left out of a pass by hand, so its alert waits before it ends."""
        job, now, wait = self._session.job, self._outbox.now, self._outbox.settings.wait
        by_key = {receiver.key: attempt for receiver, attempt in attempts.items()}
        for alert in self._alerts.of_kind("undelivered"):
            if not (attempt := by_key.get(alert.where)):
                self._alerts.release(alert, now, wait, "unwatched")
            elif not attempt.why:
                self._alerts.release(alert, now, ending="recovered" if attempt.any_arrived else "unwatched")
        for receiver, attempt in attempts.items():
            if attempt.why:
                is_urgent = any(alert.severity == "critical" and not alert.ends_at for _, alert in attempt.unsent)
                severity: Severity = "critical" if is_urgent else "warning"
                title, text = f"ddbdiag cannot tell {receiver.name}", f"{attempt.why} Its owner may miss an incident."
                found = notices.notice(job, "undelivered", title, text, severity, receiver.key)
                self._alerts.hold(found, now, 0 if is_urgent else wait)

    def _update_abandoned(self) -> None:
        """An alert that has ended stays open at PagerDuty while its key there is refused, or gone from the settings."""
        now, stuck = self._outbox.now, self._unresolved()
        for alert in self._alerts.of_kind("abandoned"):
            if alert.where not in stuck:
                self._alerts.release(alert, now)
        for key, alerts in stuck.items():
            keys = listed(list(dict.fromkeys(alert.log[key].dedup_key for alert in alerts)))
            text = (
                f"A PagerDuty destination refuses messages or has left the settings, so ddbdiag cannot resolve {keys}, "
                f"about this: {'; '.join(alert.title for alert in alerts)}."
            )
            severity: Severity = max(("warning", *(alert.severity for alert in alerts)), key=SEVERITIES.index)
            title = "An alert must be resolved by hand"
            found = notices.notice(self._session.job, "abandoned", title, text, severity, key)
            self._alerts.hold(found, now, self._outbox.settings.wait)

    def _unresolved(self) -> dict[str, list[Alert]]:
        """By receiver key. An alert that shares its key with one that is still open needs no resolving."""
        stuck: dict[str, list[Alert]] = {}
        in_use = {(key, entry.dedup_key) for alert in self._alerts.open.values() for key, entry in alert.log.items()}
        for alert in (alert for alert in self._alerts.ended if alert.kind not in ABOUT_RECEIVERS):
            for key, entry in alert.log.items():
                if entry.dedup_key and not entry.resolved and (key, entry.dedup_key) not in in_use:
                    stuck.setdefault(key, []).append(alert)
        return stuck


def _nobody_hears(alert: Alert) -> str:
    return (
        f"No destination takes this {alert.severity} problem: {alert.title}. Add one without critical= to notify "
        "under [cron], or mute the table."
    )
