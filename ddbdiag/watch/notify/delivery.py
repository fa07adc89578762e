"""Telling everyone what is due. Destinations go side by side, so that one that hangs holds up no other."""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import NamedTuple

from ddbdiag.model.finding import at_least
from ddbdiag.watch import notices
from ddbdiag.watch.memory import Memory
from ddbdiag.watch.notify.audience import OUTPUT, Audience
from ddbdiag.watch.notify.destinations import Destination
from ddbdiag.watch.notify.messages import Writer
from ddbdiag.watch.notify.outbox import Item, Letter, Outbox
from ddbdiag.watch.notify.post import Post, Undelivered
from ddbdiag.watch.notify.reach import Failure, Reach, is_about_a_destination
from ddbdiag.watch.settings import CronSettings
from ddbdiag.watch.state import Notice, Record, Told, is_precaution
from ddbdiag.watch.store.outage import OutageMemo
from ddbdiag.window import HOUR, MINUTE

SEEN_AFTER_SECONDS = 5 * MINUTE
LATE_SHARE = 1.5  # of `every`; a longer wait since the last finished pass means that one went unrecorded


class Delivered(NamedTuple):
    """`unheard` is true if something that was due reached nobody at all."""

    failures: list[str]
    unheard: bool


class _Sent(NamedTuple):
    """What came of one destination's letters. `why` is set if any is `unsent`."""

    arrived: list[Item]
    unsent: list[Item]
    why: str = ""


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
        """`blind` says that this pass could see nothing.

        The first round shows which destinations work. In the second, those hear of the ones that still fail.
        """
        memory, audience = self._memory, self._audience
        reach = Reach(memory.state, self._now, self._settings.config.cron.blind_passes)
        if not memory.failure:
            self._clear_up_after_outage()
        if not audience.missing:  # or a key that seems to be gone may only be unread
            reach.note_removed(self._keys)
        first = self._round(audience.destinations, blind, about_destinations=False)
        if memory.overtaken:
            return Delivered([], unheard=False)
        failed = {destination: sent for destination, sent in first.items() if sent.unsent}
        self._note_failures(reach, first)
        given_up = {it for it in failed if not memory.failure and reach.give_up(it.key, self._keys)}
        has_more = any(is_about_a_destination(notice) for notice in memory.state.notices.values())
        second = self._round([it for it in audience.destinations if it not in failed], blind) if has_more else {}
        failures = [
            f"A message to {it.name} was not delivered, and "
            f"{'those over a day old are given up' if it in given_up else 'will be tried again'}: {sent.why}."
            for it, sent in (first | second).items()
            if sent.unsent
        ]
        unheard = any(
            not (self._was_heard(item.topic) or is_precaution(item.topic, it.key))
            for it, sent in (first | second).items()
            for item in sent.unsent
        )
        return Delivered([*audience.failures, *failures], unheard or bool(audience.missing))

    def _round(
        self, destinations: list[Destination], blind: bool, about_destinations: bool = True
    ) -> dict[Destination, _Sent]:
        due = {} if self._memory.failure else {it: self._outbox.letters(it, about_destinations) for it in destinations}
        if not self._memory.failure and (any(due.values()) or self._memo.told_at is not None):
            for destination, letter in ((it, letter) for it, letters in due.items() for letter in letters):
                letter.mark_attempted(destination)
            if self._memory.save():
                self._memo.forget()
        if self._memory.overtaken:
            return {}
        if without_store := bool(self._memory.failure):
            due = self._letters_without_store(destinations, blind)
        with ThreadPoolExecutor(len(due) or 1) as pool:
            sent = dict(zip(due, pool.map(self._send, due, due.values()), strict=True))
        if without_store and any(sent[it].arrived for it in due if it.kind != "pagerduty"):
            self._memo.note(self._now)
        return sent

    def _note_failures(self, reach: Reach, first: dict[Destination, _Sent]) -> None:
        """Missing word of another's failure does not count, or two dead destinations would keep each other going."""
        failures = dict(self._audience.missing)
        for destination, sent in first.items():
            if not (owed := [item for item in sent.unsent if not is_about_a_destination(item.topic)]):
                continue
            urgent = any(item.severity == "critical" and not item.topic.closed for item in owed)
            failures[destination.key] = Failure(destination.name, f"A message was not delivered: {sent.why}.", urgent)
            for topic in (item.topic for item in owed if item.topic.closed):
                if not topic.told.get(destination.key, Told()).severity:  # the fallback may need to hear after all
                    topic.told = {key: told for key, told in topic.told.items() if told != Told(done=True)}
        working = {it.key for it, sent in first.items() if sent.arrived} | self._audience.usable
        reach.note_failures(failures, self._keys, working)

    def _was_heard(self, topic: Record | Notice) -> bool:
        return any(told.severity and told.done == topic.closed for key, told in topic.told.items() if key in self._keys)

    def printed_letters(self) -> list[Letter]:
        """Without the store, the failure is printed on every pass, and so open incidents may as well be."""
        if not self._memory.failure:
            return self._outbox.letters(OUTPUT)
        items = [item for item in self._open_items(OUTPUT) if isinstance(item.topic, Record)]
        return [Letter(items)] if items else []

    def _open_items(self, destination: Destination) -> list[Item]:
        items = [it for letter in self._outbox.letters(destination) for it in letter.items if not it.topic.closed]
        return [it._replace(kind="ongoing") if it.kind == "new" else it for it in items]

    @property
    def _keys(self) -> set[str]:
        return {destination.key for destination in self._audience.destinations}

    def _send(self, destination: Destination, letters: list[Letter]) -> _Sent:
        count, why = 0, ""
        try:
            for letter in letters:
                self._post.send(destination, self._writer.message(letter.items), letter.alert)
                letter.mark_told(destination)
                count += 1
        except Undelivered as error:
            why = str(error)
        if count:
            self._memory.save()
        arrived, unsent = (
            [it for letter in part for it in letter.items] for part in (letters[:count], letters[count:])
        )
        return _Sent(arrived, unsent, why)

    def _letters_without_store(self, destinations: list[Destination], blind: bool) -> dict[Destination, list[Letter]]:
        """Nothing that is sent can be noted. PagerDuty drops repeats by itself; the others hear once an hour."""
        state, alert = self._memory.state, self._memo.alert
        if alert not in state.notices or state.notices[alert].closed:
            state.notices[alert] = notices.store_unusable(str(self._memory.failure), blind)
        state.unnoted_until = self._now
        hourly, due = self._is_hourly_turn, {}
        for destination in destinations:
            if destination.kind == "pagerduty":
                self._outbox.fix_alert_keys(destination, alert)
                due[destination] = [it for it in self._outbox.letters(destination) if self._can_be_resolved(it)]
            else:
                due[destination] = [Letter(items)] if hourly and (items := self._open_items(destination)) else []
        return due

    def _can_be_resolved(self, letter: Letter) -> bool:
        """No later pass would know the key of a notice that began in this one."""
        topic = letter.items[0].topic
        return isinstance(topic, Record) or topic.since < self._now

    @cached_property
    def _is_hourly_turn(self) -> bool:
        told_at, every = self._memo.told_at, self._settings.schedule.every
        # Where the state is in a folder, there is a disk, and the memo will last until the next pass.
        if self._memo.note(told_at or 0) and (told_at is not None or not self._settings.state_is_in_s3):
            return not 0 <= self._now - (told_at or 0) < HOUR
        # Otherwise the clock picks one pass an hour, and one soon after each serious incident began.
        records = self._memory.state.records.values()
        seen_at = (it.start + SEEN_AFTER_SECONDS for it in records if at_least(it.incident.severity, "warning"))
        return self._now % HOUR < every or any(0 <= self._now - at < every for at in seen_at)

    def _clear_up_after_outage(self) -> None:
        """With the state in S3, a pass that could not use it may have run in a container that is gone with its memo.

        Missed passes are then the only sign. The store's alert is resolved once passes have been steady again.
        """
        state, every, in_s3 = self._memory.state, self._settings.schedule.every, self._settings.state_is_in_s3
        has_memo = self._memo.told_at is not None
        if has_memo or (in_s3 and state.finished_at < self._now - LATE_SHARE * every):
            state.unnoted_until = self._now
        steady = in_s3 and self._now - state.unnoted_until >= self._settings.config.cron.blind_passes * every
        notice, told = notices.store_unusable("", blind=False), {}
        for destination in self._audience.destinations:
            key = destination.key
            if destination.kind != "pagerduty":
                if self._memo.told_at and self._audience.hears(destination, notice, "warning"):
                    told[key] = Told("warning")
            elif has_memo or (steady and state.store_alert_resolved.get(key) != state.unnoted_until):
                told[key] = Told("warning" if has_memo else None, alert=self._memo.alert)
                state.store_alert_resolved[key] = state.unnoted_until
        if told:
            notice = state.notices.setdefault(self._memo.alert, notice)
            notice.closed, notice.closed_at, notice.told = True, self._now, notice.told | told
