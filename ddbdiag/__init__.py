"""Names the cause of DynamoDB throttling."""

from importlib import import_module
from typing import TYPE_CHECKING

from ddbdiag.version import __version__

if TYPE_CHECKING:
    from ddbdiag.api import (
        BadUsage,
        CannotRun,
        Request,
        audit,
        cron_pass,
        diagnose,
        doctor,
        explain,
        follow,
        read_metrics,
        review,
    )

__all__ = [
    "BadUsage",
    "CannotRun",
    "Request",
    "__version__",
    "audit",
    "cron_pass",
    "diagnose",
    "doctor",
    "explain",
    "follow",
    "read_metrics",
    "review",
]


# Python binds a subpackage to its name here when it is first imported, which would hide the function of that name.
for _job in ("audit", "diagnose", "doctor", "explain"):
    import_module(f"{__name__}.{_job}")
    del globals()[_job]


def __getattr__(name: str) -> object:
    """The API is loaded on first use, so that `ddbdiag --help` stays quick."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("ddbdiag.api"), name)
