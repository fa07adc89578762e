"""The steps that the API's functions share: opening or taking a snapshot, and saving what came of it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from ddbdiag.api.request import Request
from ddbdiag.diagnose.preload import preloading
from ddbdiag.errors import BadUsage
from ddbdiag.model import snapshot_file
from ddbdiag.model.diagnosis import Audit, Diagnosis
from ddbdiag.model.review import Review
from ddbdiag.model.snapshot import Snapshot
from ddbdiag.report import saving
from ddbdiag.window import Window

if TYPE_CHECKING:
    from ddbdiag.collect.fleet import Fleet, Observer

Saved = TypeVar("Saved", Diagnosis, Audit, Review)


def saved(request: Request, purpose: str) -> Snapshot | None:
    if not (path := request.from_snapshot):
        return None
    snapshot = snapshot_file.load(path, request.config.show_keys)
    if snapshot.purpose != purpose:
        raise BadUsage(f"{path} was saved by `ddbdiag {snapshot.purpose}`. Open it with that command.")
    return snapshot


def observe(
    request: Request,
    window_at: Callable[[int], Window],
    observer: "Observer | None" = None,
    series_a_lane: int = 1,
) -> Snapshot:
    """`window_at` is given the time by AWS's clock."""
    from ddbdiag.collect.throttling import observe_throttling

    with signed_in(request) as fleet:
        window = window_at(fleet.now)
        snapshot = fleet.collect(window, observer or observe_throttling, series_a_lane, request.progress)
    snapshot.simulated = request.simulated
    return snapshot


@contextmanager
def signed_in(request: Request) -> Iterator["Fleet"]:
    config = request.config
    if request.save:
        saving.check_folder(config.folder)
    from ddbdiag.collect.fleet import Fleet

    with preloading() as preload:
        yield Fleet(config, request.context, preload)


def save_outcome(outcome: Saved, snapshot: Snapshot | None, request: Request) -> Saved:
    if request.save:
        saving.save(outcome, None if request.from_snapshot else snapshot, request.config.folder, request.zone)
    return outcome
