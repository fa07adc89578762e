"""Telling everyone what is due. Destinations go side by side, so that one that hangs holds up no other."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from ddbdiag.model.finding import at_least
from ddbdiag.watch import notices
from ddbdiag.watch.memory import Memory
from ddbdiag.watch.notify.audience import OUTPUT, Audience
from ddbdiag.watch.notify.destinations import Destination
from ddbdiag.watch.notify.messages import Writer
from ddbdiag.watch.notify.outbox import Item, Letter, Outbox
from ddbdiag.watch.notify.post import Post, Undelivered
from ddbdiag.watch.settings import CronSettings
from ddbdiag.watch.state import Record, Told
from ddbdiag.watch.store.outage import OutageMemo
from ddbdiag.window import HOUR, MINUTE

SEEN_AFTER_SECONDS = 5 * MINUTE
LATE_SHARE = 1.5  # of `every`; a longer wait since the last finished pass means that one went unrecorded


class Delivered(NamedTuple):
    """`unheard` is true if something that was due reached nobody at all."""

    failures: list[str]
    unheard: bool


class Delivery:
    def __init__(
        self,
        settings: CronSettings,
        memory: Memory,
        audience: Audience,
        writer: Writer,
        post: Post,
        memo: OutageMemo,
        now: int,
    ) -> None:
        self._settings, self._memory, self._audience, self._writer = settings, memory, audience, writer
        self._post, self._memo, self._now = post, memo, now
        self._outbox = Outbox(memory.state, settings, audience, now)

    def tell(self, blind: bool) -> Delivered:
        """`blind` says that this pass could see nothing."""
        after_outage = not self._memory.failure and self._memo.told_at is not None
        if after_outage:
            self._close_outage()
        if after_outage or self._may_have_lost_a_memo():
            self._memory.state.unnoted_until = self._now
        due = {} if self._memory.failure else self._letters()
        if (any(due.values()) or after_outage) and not self._memory.failure:
            for destination, letter in ((it, letter) for it, letters in due.items() for letter in letters):
                letter.mark_attempted(destination)
            if self._memory.save():
                self._memo.forget()
        if self._memory.overtaken:
            return Delivered([], unheard=False)
        if without_store := bool(self._memory.failure):
            due = self._letters_without_store(blind)
        with ThreadPoolExecutor(len(due) or 1) as pool:
            failures = dict(zip(due, pool.map(self._send, due, due.values()), strict=True))
        if without_store and any(due[it] and not failures[it] for it in due if it.kind != "pagerduty"):
            self._memo.note(self._now)
        items = [item for letters in due.values() for letter in letters for item in letter.items]
        unheard = any(
            not any(
                told.severity and told.done == item.topic.closed
                for key, told in item.topic.told.items()
                if key in self._keys
            )
            for item in items
        )
        unfetched = self._audience.failures
        return Delivered([*unfetched, *filter(None, failures.values())], unheard or bool(unfetched))

    def printed_letters(self) -> list[Letter]:
        """Without the store, the failure is printed on every pass, and so open incidents may as well be."""
        if not self._memory.failure:
            return self._outbox.letters(OUTPUT)
        items = [item for item in self._open_items(OUTPUT) if isinstance(item.topic, Record)]
        return [Letter(items)] if items else []

    def _open_items(self, destination: Destination) -> list[Item]:
        return [it for letter in self._outbox.letters(destination) for it in letter.items if not it.topic.closed]

    @property
    def _keys(self) -> set[str]:
        return {destination.key for destination in self._audience.destinations}

    def _letters(self) -> dict[Destination, list[Letter]]:
        return {destination: self._outbox.letters(destination) for destination in self._audience.destinations}

    def _send(self, destination: Destination, letters: list[Letter]) -> str | None:
        sent, failure = 0, None
        try:
            for letter in letters:
                self._post.send(destination, self._writer.message(letter.items), letter.alert)
                letter.mark_told(destination)
                sent += 1
        except Undelivered as error:
            failure = f"A message to {destination.name} was not delivered, and will be tried again: {error}."
        if sent:
            self._memory.save()
        return failure

    def _may_have_lost_a_memo(self) -> bool:
        """With the state in S3, a pass that could not use it may have run in a container that is gone."""
        finished_at, every = self._memory.state.finished_at, self._settings.schedule.every
        return self._settings.state_is_in_s3 and 0 < finished_at < self._now - LATE_SHARE * every

    def _letters_without_store(self, blind: bool) -> dict[Destination, list[Letter]]:
        """Nothing that is sent can be noted. PagerDuty drops repeats by itself; the others hear once an hour."""
        state, alert = self._memory.state, self._memo.alert
        state.notices[alert], state.unnoted_until = notices.store_unusable(str(self._memory.failure), blind), self._now
        hourly, due = self._hourly_turn(), {}
        for destination in self._audience.destinations:
            if destination.kind == "pagerduty":
                self._outbox.fix_alert_keys(destination, alert)
                due[destination] = self._outbox.letters(destination)
            else:
                due[destination] = [Letter(items)] if hourly and (items := self._open_items(destination)) else []
        return due

    def _hourly_turn(self) -> bool:
        told_at, every = self._memo.told_at, self._settings.schedule.every
        # Where the state is in a folder, there is a disk, and the memo will last until the next pass.
        if self._memo.note(told_at or 0) and (told_at is not None or not self._settings.state_is_in_s3):
            return not 0 <= self._now - (told_at or 0) < HOUR
        # Otherwise the clock picks one pass an hour, and one soon after each serious incident began.
        records = self._memory.state.records.values()
        seen_at = (it.start + SEEN_AFTER_SECONDS for it in records if at_least(it.incident.severity, "warning"))
        return self._now % HOUR < every or any(0 <= self._now - at < every for at in seen_at)

    def _close_outage(self) -> None:
        notice = notices.store_unusable("", blind=False)
        notice.closed, notice.closed_at = True, self._now
        for destination in self._audience.destinations:
            if destination.kind == "pagerduty" or (
                self._memo.told_at and self._audience.hears(destination, notice, "warning")
            ):
                notice.told[destination.key] = Told("warning", alert=self._memo.alert)
        self._memory.state.notices[self._memo.alert] = notice
