"""Two more kinds of caller: SDK clients in adaptive mode, and a queue's consumer."""

import math
from dataclasses import dataclass

from ddbdiag.simulator.behaviours import SimulatedBehaviour

# botocore's figures for its adaptive retry mode.
RATE_KEPT, RATE_REGAINED, MIN_CALLS_A_SECOND = 0.7, 0.4, 0.5


@dataclass(frozen=True)
class AdaptiveSpec:
    """SDK clients in adaptive mode, which cut their own sending rate when refused and then probe for more."""

    clients: int = 4

    def start(self, call_units: float, batch: int) -> SimulatedBehaviour:
        return _AdaptiveClients(self, call_units)


@dataclass(frozen=True)
class QueueSpec:
    """A consumer that loses nothing. While it is behind, it sends at its top `speed`, resent work included."""

    speed: float

    def start(self, call_units: float, batch: int) -> SimulatedBehaviour:
        return _QueueConsumer(self)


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

    def record(self, offered: float, served: float) -> None:
        self.late += min(self._to_resend, served)
        self.undone += self._ready - offered
        self._to_resend = refused = offered - served
        self.refused += refused
        self._refused_since_cut += refused
        regained = RATE_REGAINED * self._one_call_each
        if self._refused_since_cut >= self._one_call_each:
            self._refused_since_cut, self._rate_at_cut = 0, offered
            self._past_recovery = -math.cbrt(offered * (1 - RATE_KEPT) / regained)
            self._limit = max(RATE_KEPT * offered, MIN_CALLS_A_SECOND * self._one_call_each)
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

    def record(self, offered: float, served: float) -> None:
        self.late += min(self._backlog, served)
        self.refused += offered - served
        self._backlog = self._ready - served
