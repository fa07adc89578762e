"""What each kind of caller does with work that is refused. All amounts are capacity units, and a step is one second."""

import math
from collections import deque
from dataclasses import dataclass
from typing import Protocol

# botocore's figures for its standard retry mode.
LONGEST_WAIT_SECONDS = 20
BUDGET_TOKENS, TOKENS_A_RETRY = 500, 5


class SimulatedBehaviour:
    """Each second it makes an `offer` and records how much was served. The tallies are for the current minute."""

    # For each unit refused, how many more it holds back within the same second.
    reluctance = 0.0
    # How often it sends a batch that is refused whole, beyond what it offers.
    batch_attempts = 1

    def __init__(self) -> None:
        self.late = self.undone = self.refused = 0.0

    @property
    def waiting(self) -> float:
        """Work that it still means to send."""
        return 0

    def sends_all(self, rate: float) -> bool:
        """Whether it has forgotten every refusal, and would send new work at this rate as it comes."""
        return True

    def offer(self, new: float) -> float:
        return new

    def record(self, offered: float, served: float) -> None:
        raise NotImplementedError


class BehaviourSpec(Protocol):
    """A kind of caller. One of its calls has `batch` items, of `call_units` in all."""

    def start(self, call_units: float, batch: int) -> SimulatedBehaviour: ...


@dataclass(frozen=True)
class InstantRetrySpec:
    """Refused work is counted `attempts` times and dropped, so it never comes back as load."""

    attempts: int

    def start(self, call_units: float, batch: int) -> SimulatedBehaviour:
        return _InstantRetries(self, batch)


@dataclass(frozen=True)
class UsersSpec:
    """Independent users, who give up after `attempts`. They wait `first_wait` seconds, then twice that, and so on.

    With `budgets`, the requests come from that many SDK clients, each of which stops retrying when its tokens run out.
    """

    attempts: int = 4
    first_wait: float = 0.5
    budgets: int | None = None

    def start(self, call_units: float, batch: int) -> SimulatedBehaviour:
        return _Users(self, call_units)


@dataclass(frozen=True)
class WorkersSpec:
    """A pool that sends one request after another, and whose workers `sleep` for some seconds after a refusal.

    The caller's traffic is the speed at which the pool goes when nothing is refused.
    """

    count: int = 16
    sleep: float = 0.5

    def start(self, call_units: float, batch: int) -> SimulatedBehaviour:
        return _Workers(self, call_units, batch)


class _InstantRetries(SimulatedBehaviour):
    def __init__(self, spec: InstantRetrySpec, batch: int) -> None:
        super().__init__()
        # An SDK retries a refused request, but hands a batch's refused items back to the caller.
        self._attempts, self.batch_attempts = (spec.attempts, 1) if batch == 1 else (1, spec.attempts)

    def record(self, offered: float, served: float) -> None:
        self.undone += offered - served
        self.refused += (offered - served) * self._attempts


class _Users(SimulatedBehaviour):
    def __init__(self, spec: UsersSpec, call_units: float) -> None:
        super().__init__()
        waits = (min(LONGEST_WAIT_SECONDS, spec.first_wait * 2**retry) for retry in range(spec.attempts - 1))
        # A line for each retry, with a place for each second of its wait. A shorter wait ends in the next second.
        self._lines = [deque([0.0] * max(1, round(wait))) for wait in waits]
        self._due = [0.0]
        # The budget is counted in the units that it would let the clients resend.
        self._full_budget = spec.budgets * call_units * BUDGET_TOKENS / TOKENS_A_RETRY if spec.budgets else math.inf
        self._budget = self._full_budget

    @property
    def waiting(self) -> float:
        return sum(map(sum, self._lines))

    def sends_all(self, rate: float) -> bool:
        return self._budget == self._full_budget and not any(map(any, self._lines))

    def offer(self, new: float) -> float:
        self._due = [new, *map(deque.popleft, self._lines)]
        return sum(self._due)

    def record(self, offered: float, served: float) -> None:
        due, resent_share = self._due, 0.0
        if offered:
            passed, refused = served / offered, offered - served
            late = (offered - due[0]) * passed
            # A first attempt that succeeds earns one token, and a retry that succeeds gets its own back.
            budget = self._budget + (served - late) / TOKENS_A_RETRY + late
            with_attempts_left = offered - due[-1]
            resent = min(with_attempts_left * (1 - passed), budget)
            self._budget = min(self._full_budget, budget - resent)
            self.late += late
            self.refused += refused
            self.undone += refused - resent
            resent_share = resent / with_attempts_left if resent > 0 else 0
        for line, units in zip(self._lines, due, strict=False):
            line.append(units * resent_share)


class _Workers(SimulatedBehaviour):
    def __init__(self, spec: WorkersSpec, call_units: float, batch: int) -> None:
        super().__init__()
        self._batch, self._units_in_hand = batch, spec.count * call_units
        self._sleep_this_second = min(1, spec.sleep)
        # Longer sleeps are jittered: this share of the sleepers sleeps on through each further second.
        self._sleep_on = 1 - 1 / max(1, spec.sleep)
        self._asleep = self._new = 0.0
        # One refused item is enough to make a worker sleep, so few refusals cost a batch the most sleep each.
        self._sleeps_a_refusal = float(batch)

    def sends_all(self, rate: float) -> bool:
        return not self._asleep

    def offer(self, new: float) -> float:
        self._new = new
        self.reluctance = new / self._units_in_hand * self._sleep_this_second * self._sleeps_a_refusal
        return new * (1 - self._asleep)

    def record(self, offered: float, served: float) -> None:
        refused = (offered - served) / (1 + self.reluctance)
        self.refused += refused
        self.undone += self._new - served
        asleep = self._asleep
        if refused > 0:
            asleep += refused * self.reluctance / self._new
            chance = refused / (refused + served)
            self._sleeps_a_refusal = (1 - (1 - chance) ** self._batch) / chance
        self._asleep = asleep * self._sleep_on if asleep > 1e-4 else 0
