"""The ways in which callers answer a refusal. Each turns what was served and refused into what was wanted.

All rates are in units a second. The weights say how common each way is taken to be, before any evidence.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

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
ADAPTIVE_MAX_REFUSED = 0.1  # of attempts
NUDGE = 1.01


class Readings(NamedTuple):
    """Ways to read an episode. Each row of `wanted` is the demand in each minute, if its callers are of this kind.

    A weight is a density over the logarithm of the refusals, so that kinds which explain them differently compare.
    """

    kind: CallerKind
    wanted: Values
    weights: Values


def readings(served: Values, refused: Values, held: Mask, sdk_attempts: int | None) -> Iterator[Readings]:
    """`held` marks the minutes that were throttled throughout. The others were refused for some seconds only."""

    def following(kind: CallerKind, weights: Values, demand_at: Callable[[Values, Values, Mask], Values]) -> Readings:
        # The less that demand has to change for refusals to change, the more of a coincidence their number is.
        wanted = demand_at(served, refused, held)
        if held.any():
            nudged = demand_at(served[held], NUDGE * refused[held], held[held])
            weights = weights * np.log(nudged / wanted[:, held]).mean(axis=1) / np.log(NUDGE)
        return Readings(kind, wanted, weights + 1e-12)

    by_attempts = {sdk_attempts: sum(USERS_WEIGHTS.values())} if sdk_attempts else USERS_WEIGHTS
    attempts, apart = np.repeat([*by_attempts], 2)[:, None], np.tile([True, False], len(by_attempts))[:, None]
    weights = np.outer([*by_attempts.values()], [1 - FAILING_TOGETHER_SHARE, FAILING_TOGETHER_SHARE]).ravel()
    yield following("users", weights, lambda served, refused, held: _users(served, refused, apart & held, attempts))
    usual = np.array([[sdk_attempts or USUAL_ATTEMPTS]])
    yield following("users", np.array([SPENT_BUDGET_WEIGHT]), partial(_on_a_budget, attempts=usual))
    if not held.any():
        return
    yield following("workers", np.full(len(WORKERS_COSTS), WORKERS_WEIGHT / len(WORKERS_COSTS)), _workers)
    levels, tried = np.median(served[held]) * LEVELS, served + refused
    rarely_refused = refused[held].sum() < ADAPTIVE_MAX_REFUSED * tried[held].sum()
    levels = levels if rarely_refused else levels[levels <= np.median(tried[held])]
    # Either could show any number of refusals over a hundredfold range.
    weight = (ADAPTIVE_WEIGHT if rarely_refused else QUEUE_WEIGHT) * np.log(LEVELS[1] / LEVELS[0]) / np.log(100)
    wanted = np.where(held, np.maximum(served, levels[:, None]), served)
    yield Readings("adaptive" if rarely_refused else "queue", wanted, np.full(len(levels), weight))


def _users(served: Values, refused: Values, independent: Mask, attempts: NDArray[np.int_]) -> Values:
    """Where each attempt is refused with the same chance p, all but p^attempts of the requests get through.

    Elsewhere a request that is refused once is refused every time.
    """
    chance = zeroed(ratio(refused, served + refused))
    each_makes = np.cumsum(chance ** np.arange(attempts.max())[:, None], axis=0)[attempts[:, 0] - 1]
    return np.where(independent, (served + refused) / each_makes, served + refused / attempts)


def _workers(served: Values, refused: Values, held: Mask) -> Values:
    return served + refused * np.where(held, WORKERS_COSTS[:, None], np.minimum(WORKERS_COSTS[:, None], 1))


def _on_a_budget(served: Values, refused: Values, held: Mask, attempts: NDArray[np.int_]) -> Values:
    """Once the SDK's retry budget is spent, retries that fail can only be paid for by first attempts that succeed."""
    affordable = ratio(served, TOKENS_A_RETRY * refused)
    return np.fmax(
        _users(served, refused, held, attempts), np.where(held, (served + refused) / (1 + affordable), np.nan)
    )
