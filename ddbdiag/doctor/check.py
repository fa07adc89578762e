"""What `doctor` finds."""

from functools import partial
from typing import Literal, NamedTuple

from msgspec import Struct

from ddbdiag.model.diagnosis import SCHEMA_VERSION
from ddbdiag.model.snapshot import Usage
from ddbdiag.words import some_of

some = partial(some_of, most=8)

CheckOutcome = Literal["ok", "problem", "unknown"]
CheckKind = Literal["permission", "readiness", "assumption"]
Figures = dict[str, float]


class DoctorCheck(Struct):
    """Only `account`, `region` and `message` may name anything. The first two are null where it concerns the run."""

    id: str
    kind: CheckKind
    account: str | None
    region: str | None
    outcome: CheckOutcome
    message: str
    figures: Figures


class Checkup(Struct, kw_only=True):
    schema_version: int = SCHEMA_VERSION
    versions: dict[str, str]
    checks: list[DoctorCheck]
    usage: Usage

    @property
    def has_problems(self) -> bool:
        return any(check.outcome == "problem" for check in self.checks)


class Result(NamedTuple):
    outcome: CheckOutcome
    message: str
    figures: Figures

    def as_check(
        self, check_id: str, kind: CheckKind, account: str | None = None, region: str | None = None
    ) -> DoctorCheck:
        return DoctorCheck(check_id, kind, account, region, *self)


def ok(message: str, **figures: float) -> Result:
    return Result("ok", message, figures)


def problem(message: str, **figures: float) -> Result:
    return Result("problem", message, figures)


def unknown(message: str, **figures: float) -> Result:
    return Result("unknown", message, figures)


def resource_name(table: str | None, index: str | None) -> str:
    return f"{table}/{index}" if index else str(table)
