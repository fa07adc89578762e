"""Telling everyone what is due. Destinations go side by side, so that one that hangs holds up no other."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from ddbdiag.model.diagnosis import at_least
from ddbdiag.watch import notices
from ddbdiag.watch.memory import Memory
from ddbdiag.watch.notify.audience import Audience
from ddbdiag.watch.notify.destinations import Destination
from ddbdiag.watch.notify.messages import Writer
from ddbdiag.watch.notify.outbox import Letter, Outbox
from ddbdiag.watch.notify.post import Post, Undelivered
from ddbdiag.watch.settings import CronSettings
from ddbdiag.watch.state import Told
from ddbdiag.watch.store.outage import OutageMemo
from ddbdiag.window import HOUR, MINUTE

MOST_ALERTS_WITHOUT_STORE = 10  # the rest share one
SEEN_AFTER_SECONDS = 5 * MINUTE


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
        self.outbox = Outbox(memory.state, settings, audience, now)

    def tell(self, blind: bool) -> Delivered:
        """`blind` says that this pass could see nothing."""
        after_outage = not self._memory.failure and self._memo.told_at is not None
        if after_outage:
            self._close_outage()
        due = {} if self._memory.failure else self._letters()
        if (any(due.values()) or after_outage) and not self._memory.failure:
            for destination, letter in ((it, letter) for it, letters in due.items() for letter in letters):
                letter.mark_attempted(destination)
            if self._memory.save():
                self._memo.forget()
        if self._memory.overtaken:
            return Delivered([], unheard=False)
        if self._memory.failure:
            due = self._letters_without_store(blind)
        with ThreadPoolExecutor(len(due) or 1) as pool:
            outcomes = list(pool.map(self._send, due, due.values()))
        items = [item for letters in due.values() for letter in letters for item in letter.items]
        unheard = any(
            not any(
                told.severity and told.done == item.topic.closed
                for key, told in item.topic.told.items()
                if key in self._keys
            )
            for item in items
        )
        return Delivered([*self._audience.failures, *filter(None, outcomes)], unheard or bool(self._audience.failures))

    @property
    def _keys(self) -> set[str]:
        return {destination.key for destination in self._audience.destinations}

    def _letters(self) -> dict[Destination, list[Letter]]:
        return {destination: self.outbox.letters(destination) for destination in self._audience.destinations}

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

    def _presume_alerted(self) -> None:
        for destination in self._audience.destinations:
            if destination.kind == "pagerduty":
                self.outbox.presume_alerted(destination, MOST_ALERTS_WITHOUT_STORE)

    def _letters_without_store(self, blind: bool) -> dict[Destination, list[Letter]]:
        """Nothing that is sent can be noted. PagerDuty drops repeats by itself; the others hear once an hour."""
        self._memory.state.notices[self._memo.name] = notices.store_unusable(str(self._memory.failure), blind)
        self._presume_alerted()
        due, hourly = self._letters(), self._hourly_turn()
        for destination, letters in due.items():
            if destination.kind != "pagerduty":
                items = [item for letter in letters for item in letter.items if not item.topic.closed]
                due[destination] = [Letter(items)] if items and hourly else []
        return due

    def _hourly_turn(self) -> bool:
        told_at, every = self._memo.told_at, self._settings.schedule.every
        # Where the state is in a folder, there is a disk, and the memo will last until the next pass.
        if told_at is not None or (isinstance(self._settings.state, Path) and self._memo.note(0)):
            is_due = not 0 <= self._now - (told_at or 0) < HOUR
            return is_due and self._memo.note(self._now)
        # Otherwise the clock picks one pass an hour, starting soon after the newest incident began.
        records = self._memory.state.records.values()
        starts = (
            it.start + SEEN_AFTER_SECONDS
            for it in records
            if not it.closed and at_least(it.incident.severity, "warning")
        )
        is_due = (self._now // every - max(starts, default=0) // every) % max(1, HOUR // every) == 0
        self._memo.note(self._now if is_due else 0)
        return is_due

    def _close_outage(self) -> None:
        notice = notices.store_unusable("", blind=False)
        notice.closed = True
        for destination in self._audience.destinations:
            if destination.kind == "pagerduty" or (
                self._memo.told_at and self._audience.hears(destination, notice, "warning")
            ):
                notice.told[destination.key] = Told("warning", alert=self._memo.name)
        self._memory.state.notices[self._memo.name] = notice
        self._presume_alerted()
