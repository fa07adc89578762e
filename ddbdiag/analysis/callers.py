"""The ways in which callers answer a refusal. Each turns what was served and refused into what was wanted.

All rates are in units a second. The weights say how common each way is taken to be, before any evidence.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from ddbdiag.analysis.arrays import Mask, Values, ratio, zeroed

CallerKind = Literal["users", "workers", "adaptive", "queue"]

# By attempts in all. Today's SDKs make 4, older ones 3, 9 or 10, and nothing resends a batch's items unasked.
USERS_WEIGHTS = {1: 0.05, 2: 0.02, 3: 0.08, 4: 0.2, 6: 0.02, 9: 0.05, 10: 0.07}
FAILING_TOGETHER_SHARE = 0.15  # of users, whose retries come too soon to fare any better
SPENT_BUDGET_WEIGHT, WORKERS_WEIGHT, ADAPTIVE_WEIGHT, QUEUE_WEIGHT = 0.1, 0.15, 0.08, 0.08
USUAL_ATTEMPTS = 4
TOKENS_A_RETRY = 5  # a first attempt that succeeds earns one
# The requests that a pool fails to send for each refusal: its sleep over its time for one request.
WORKERS_COSTS = np.geomspace(0.3, 1000, 56)
# Demand over what was served, for callers whose refusals say nothing of it.
LEVELS = np.geomspace(1.03, 12, 40)
ADAPTIVE_MOST_REFUSED = 0.1  # of attempts


class Candidate(NamedTuple):
    """One way to read an episode: `wanted` is the demand in each minute, if its callers are of this kind.

    `weight` is a density over the logarithm of the refusals, so that kinds which explain them differently compare.
    """

    kind: CallerKind
    wanted: Values
    weight: float


def candidates(served: Values, refused: Values, held: Mask, sdk_attempts: int | None) -> Iterator[Candidate]:
    """`held` marks the minutes that were throttled throughout. The others were refused for some seconds only."""
    typical = held if held.any() else (refused > 0) & np.isfinite(served)
    nudge = 1.01

    def following(kind: CallerKind, weight: float, wanted: Values, nudged: Values) -> Candidate:
        # The less that demand has to change for refusals to change, the more of a coincidence their number is.
        elasticity = np.log(ratio(nudged, wanted)[typical]).mean() / np.log(nudge) if held.any() else 1
        return Candidate(kind, wanted, weight * float(np.nan_to_num(elasticity, nan=1)) + 1e-12)

    for attempts, weight in ({sdk_attempts: sum(USERS_WEIGHTS.values())} if sdk_attempts else USERS_WEIGHTS).items():
        for share, independent in ((1 - FAILING_TOGETHER_SHARE, held), (FAILING_TOGETHER_SHARE, held & False)):
            readings = (_users(served, units, independent, attempts) for units in (refused, nudge * refused))
            yield following("users", share * weight, *readings)
    attempts = sdk_attempts or USUAL_ATTEMPTS
    readings = (_users_on_a_budget(served, units, held, attempts) for units in (refused, nudge * refused))
    yield following("users", SPENT_BUDGET_WEIGHT, *readings)
    if not held.any():
        return
    for cost in WORKERS_COSTS:
        lost = refused * np.where(held, cost, min(cost, 1))
        yield following("workers", WORKERS_WEIGHT / len(WORKERS_COSTS), served + lost, served + nudge * lost)
    level, tried = float(np.median(served[held])), served + refused
    step, rarely_refused = (
        np.log(LEVELS[1] / LEVELS[0]),
        refused[held].sum() < ADAPTIVE_MOST_REFUSED * tried[held].sum(),
    )
    for steady in level * LEVELS:
        wanted = np.where(held, np.maximum(served, steady), served)
        # Either could show any number of refusals over a hundredfold range.
        if rarely_refused:
            yield Candidate("adaptive", wanted, ADAPTIVE_WEIGHT * step / np.log(100))
        elif steady <= np.median(tried[held]):
            yield Candidate("queue", wanted, QUEUE_WEIGHT * step / np.log(100))


def _users(served: Values, refused: Values, independent: Mask, attempts: int) -> Values:
    """Where each attempt is refused with the same chance p, all but p^attempts of the requests get through.

    Elsewhere a request that is refused once is refused every time.
    """
    chance = zeroed(ratio(refused, served + refused))
    each_makes = sum(chance**retry for retry in range(attempts))
    return np.where(independent, (served + refused) / each_makes, served + refused / attempts)


def _users_on_a_budget(served: Values, refused: Values, held: Mask, attempts: int) -> Values:
    """Once the SDK's retry budget is spent, retries that fail can only be paid for by first attempts that succeed."""
    affordable = ratio(served, TOKENS_A_RETRY * refused)
    return np.fmax(
        _users(served, refused, held, attempts), np.where(held, (served + refused) / (1 + affordable), np.nan)
    )
