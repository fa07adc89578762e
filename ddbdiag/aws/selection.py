"""What --table and --exclude choose.

A name or glob is looked for in every place that is read. An ARN adds its own place, and matches only there.
"""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from ddbdiag.config import REGION, Config
from ddbdiag.dynamodb import arn
from ddbdiag.dynamodb.arn import TABLE_NAME
from ddbdiag.model.place import Place


def matches(pattern: str, place: Place, table: str) -> bool:
    """A pattern is a name, a glob or an ARN."""
    named = arn.parse(pattern) or ("*", "*", pattern)
    return all(map(fnmatchcase, (place.region, place.account, table), named))


class Selection:
    def __init__(self, config: Config) -> None:
        self._tables, self._exclude = config.tables, config.exclude
        self.arns = [named for pattern in self._tables if (named := arn.parse(pattern))]
        self.only_arns = bool(self.arns) and len(self.arns) == len(self._tables)
        self.accounts = {named.account for named in self.arns}

    def may_be_in(self, account: str) -> bool:
        return not self.only_arns or any(fnmatchcase(account, pattern) for pattern in self.accounts)

    def regions(self, default: Sequence[str], account: str | None = None) -> list[str]:
        """Those to read in one account, or in any. `default` is what would be read if no ARN were given."""
        named = [table.region for table in self.arns if not account or fnmatchcase(account, table.account)]
        if self.only_arns:
            default = [region for region in default if any(fnmatchcase(region, pattern) for pattern in named)]
        return list(dict.fromkeys([*default, *filter(REGION.fullmatch, named)]))

    def exact_names(self, place: Place) -> list[str]:
        """The tables that can be asked for by name; none if any choice is a glob."""
        names = [named.table if (named := arn.parse(pattern)) else pattern for pattern in self._tables]
        exact = all(TABLE_NAME.fullmatch(name) for name in names)
        return [name for name in dict.fromkeys(names) if exact and self.wants(place, name)]

    def skips(self, *names: str | None) -> bool:
        """Whether an account or a Region is excluded. Only its whole name counts, so a table's glob never hides one."""
        return any(pattern.lower() == name.lower() for pattern in self._exclude for name in names if name)

    def wants(self, place: Place, table: str) -> bool:
        chosen = not self._tables or any(matches(pattern, place, table) for pattern in self._tables)
        return chosen and not any(matches(pattern, place, table) for pattern in self._exclude)
