"""A table's demand over its weeks, with what its incidents and risks add to it."""

from collections import Counter
from dataclasses import replace

import numpy as np

from ddbdiag.analysis.long_demand import LaneDemand, Trouble, table_demand
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.place import Lane
from ddbdiag.remedies.since import is_already_fixed
from ddbdiag.remedies.sizing_input import TRIAL_MULTIPLE, SizingInput

ONLY_INCIDENT_SHARE = 0.9  # of its lane's throttle events
PLATEAU_MINUTES, PLATEAU_TOLERANCE = 20, 0.01


def demand_of(setup: LaneSetup, sizings: list[SizingInput], sdk_attempts: int | None) -> dict[Lane, LaneDemand]:
    unsized = [sizing for sizing in sizings if sizing.limit == "key-range" and not sizing.peak]
    lanes = table_demand(setup, sdk_attempts, [(hot.setup.lane, hot.window) for hot in unsized if hot.window])
    for key in lanes:
        own = [sizing for sizing in sizings if sizing.setup.lane == key and not sizing.cannot_recur]
        closer = _better_estimates(own, lanes[key])
        for sizing in closer:
            lanes |= _with_estimate(lanes, sizing)
        lanes[key] = _with_earlier_plateau(_with_verdicts(lanes[key], own, closer))
    return lanes


def _with_earlier_plateau(demand: LaneDemand) -> LaneDemand:
    """Refusals are read for two weeks. Older traffic that lay flat at today's ceiling wanted an unknown amount more."""
    ceiling = demand.setup.today.at_most if demand.setup.today else 0
    held = sum(np.isclose(rates, ceiling, rtol=PLATEAU_TOLERANCE).sum() for _, rates in demand.earlier)
    if held < PLATEAU_MINUTES or demand.peak >= ceiling:
        return demand
    return replace(demand, old_incident_peak=max(demand.earlier_peak, TRIAL_MULTIPLE * ceiling), open_ended=True)


def _better_estimates(sizings: list[SizingInput], demand: LaneDemand) -> list[SizingInput]:
    """An incident's own estimate uses more metrics, but which incidents are seen depends on the window.

    So where the weeks were read, it is used only if it goes on, is the only one, or shows a higher peak.
    """
    events = sum(piece.total for piece in demand.setup.use.throttles) if demand.setup.use else 0
    return [
        sizing
        for sizing in sizings
        if sizing.peak_range
        and (sizing.ongoing or sizing.events >= ONLY_INCIDENT_SHARE * events or sizing.peak_range[0] > demand.peak)
    ]


def _with_estimate(lanes: dict[Lane, LaneDemand], sizing: SizingInput) -> dict[Lane, LaneDemand]:
    """The incident's lane, and the others that its writes pass through."""
    peaks = {sizing.setup.lane: sizing.peak or 0} | {lane: likely for lane, (_, likely) in sizing.companions.items()}
    return {lane: _with_incident(lanes[lane], sizing, peak) for lane, peak in peaks.items() if lane in lanes}


def _with_verdicts(demand: LaneDemand, sizings: list[SizingInput], closer: list[SizingInput]) -> LaneDemand:
    unfixed = [sizing for sizing in sizings if not sizing.harmless and not is_already_fixed(sizing)]
    telling = [sizing for sizing in closer if sizing in unfixed]
    return replace(
        demand,
        trouble=_trouble(unfixed),
        open_ended=any(sizing.open_ended for sizing in telling),
        scaling_fails=any(sizing.scaling_failed for sizing in telling),
        suggested=list(dict.fromkeys(sizing.suggested for sizing in unfixed if sizing.suggested)),
    )


def _with_incident(demand: LaneDemand, sizing: SizingInput, peak: float) -> LaneDemand:
    """The incident's curve, stretched so that it reaches this peak."""
    assert sizing.window
    if sizing.window.start < demand.start:
        return replace(demand, old_incident_peak=max(demand.old_incident_peak, peak))
    curve = np.array(sizing.curve[slice(*((at - sizing.curve_start) // 60 for at in sizing.window))])
    rates, minutes = demand.rates.copy(), demand.minutes_of(sizing.window)
    wanted = (curve * peak / max(curve.max(initial=0), 1e-9))[: len(rates[minutes])]
    minutes = slice(minutes.start, minutes.start + len(wanted))
    rates[minutes] = np.fmax(wanted, demand.served[minutes])
    return replace(demand, rates=rates, old_incident_peak=demand.old_incident_peak if wanted.size else peak)


def _trouble(unfixed: list[SizingInput]) -> Trouble | None:
    """What caused most of the throttling that a setting can cure."""
    events = Counter[Trouble]()
    for sizing in unfixed:
        if sizing.peak or sizing.only_on_demand_helps:
            events["throttles" if sizing.peak else "spikes"] += round(sizing.events)
    return events.most_common(1)[0][0] if events else "hidden" if unfixed else None
