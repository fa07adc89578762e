"""What each kind of caller does with work that is refused. All amounts are capacity units, and a step is one second."""

import math
from collections import deque

from ddbdiag.simulator.spec import AdaptiveSpec, CallerSpec, InstantRetrySpec, QueueSpec, UsersSpec, WorkersSpec

# botocore's figures for its standard and adaptive retry modes.
LONGEST_WAIT_SECONDS = 20
BUDGET_TOKENS, TOKENS_A_RETRY = 500, 5
RATE_KEPT, RATE_REGAINED, LEAST_CALLS_A_SECOND = 0.7, 0.4, 0.5


class SimulatedBehaviour:
    """Each second it makes an `offer` and hears how much was served. The tallies are for the current minute."""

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

    def hear(self, offered: float, served: float) -> None:
        raise NotImplementedError


class _InstantRetries(SimulatedBehaviour):
    def __init__(self, spec: InstantRetrySpec, batch: int) -> None:
        super().__init__()
        # An SDK retries a refused request, but hands a batch's refused items back to the caller.
        self._attempts, self.batch_attempts = (spec.attempts, 1) if batch == 1 else (1, spec.attempts)

    def hear(self, offered: float, served: float) -> None:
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

    def hear(self, offered: float, served: float) -> None:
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

    def hear(self, offered: float, served: float) -> None:
        refused = (offered - served) / (1 + self.reluctance)
        self.refused += refused
        self.undone += self._new - served
        asleep = self._asleep
        if refused > 0:
            asleep += refused * self.reluctance / self._new
            chance = refused / (refused + served)
            self._sleeps_a_refusal = (1 - (1 - chance) ** self._batch) / chance
        self._asleep = asleep * self._sleep_on if asleep > 1e-4 else 0


class _AdaptiveClients(SimulatedBehaviour):
    """Refused work is sent again first. Work that the rate limit holds back blocks its thread, and is left undone."""

    def __init__(self, spec: AdaptiveSpec, call_units: float) -> None:
        super().__init__()
        self._one_call_each = spec.clients * call_units
        self._limit = math.inf
        self._to_resend = self._ready = self._refused_since_cut = self._rate_at_cut = 0.0
        # Seconds since it was due to be back at that rate; negative until then.
        self._past_recovery = 0.0

    @property
    def waiting(self) -> float:
        return self._to_resend

    def sends_all(self, rate: float) -> bool:
        return self._limit == math.inf and not self._to_resend

    def offer(self, new: float) -> float:
        self._ready = new + self._to_resend
        return min(self._ready, self._limit)

    def hear(self, offered: float, served: float) -> None:
        self.late += min(self._to_resend, served)
        self.undone += self._ready - offered
        self._to_resend = refused = offered - served
        self.refused += refused
        self._refused_since_cut += refused
        regained = RATE_REGAINED * self._one_call_each
        if self._refused_since_cut >= self._one_call_each:
            self._refused_since_cut, self._rate_at_cut = 0, offered
            self._past_recovery = -math.cbrt(offered * (1 - RATE_KEPT) / regained)
            self._limit = max(RATE_KEPT * offered, LEAST_CALLS_A_SECOND * self._one_call_each)
        elif self._limit > 2 * self._ready:
            self._limit = math.inf
        else:
            self._past_recovery += 1
            self._limit = max(self._limit, self._rate_at_cut + regained * self._past_recovery**3)


class _QueueConsumer(SimulatedBehaviour):
    def __init__(self, spec: QueueSpec) -> None:
        super().__init__()
        self._speed = spec.speed
        self._backlog = self._ready = 0.0

    @property
    def waiting(self) -> float:
        return self._backlog

    def sends_all(self, rate: float) -> bool:
        return not self._backlog and rate <= self._speed

    def offer(self, new: float) -> float:
        self._ready = self._backlog + new
        return min(self._ready, self._speed)

    def hear(self, offered: float, served: float) -> None:
        self.late += min(self._backlog, served)
        self.refused += offered - served
        self._backlog = self._ready - served


def behaviour_of(caller: CallerSpec) -> SimulatedBehaviour:
    call_units = caller.units * caller.batch
    match spec := caller.behaviour:
        case InstantRetrySpec():
            return _InstantRetries(spec, caller.batch)
        case UsersSpec():
            return _Users(spec, call_units)
        case WorkersSpec():
            return _Workers(spec, call_units, caller.batch)
        case AdaptiveSpec():
            return _AdaptiveClients(spec, call_units)
        case QueueSpec():
            return _QueueConsumer(spec)
