"""Where something is: an account and Region, and within a table, a lane."""

from typing import NamedTuple

from msgspec import Struct

from ddbdiag.dynamodb.limits import Operation


class Lane(NamedTuple):
    """A table (no index) or one of its indexes, in one direction."""

    index_name: str | None
    operation: Operation


class Place(Struct, kw_only=True):
    """One Region of one account. `table_count` is None where the tables could not be listed."""

    account: str
    region: str
    partition: str = "aws"
    account_name: str | None = None
    profile: str | None = None
    table_count: int | None = None
    method: str = "sweep"

    @property
    def key(self) -> str:
        return place_key(self.account, self.region)


def place_key(account: str | None, region: str | None) -> str:
    """A place as text. With parts left out, it is a prefix of the key of each place within it."""
    return " ".join(filter(None, (account, region)))
