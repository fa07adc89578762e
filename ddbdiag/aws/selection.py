"""What --table and --exclude choose."""

from fnmatch import fnmatchcase

from ddbdiag.config import Config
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

    @property
    def regions(self) -> list[str]:
        """The Regions that tables given by ARN are in."""
        return list(dict.fromkeys(named.region for named in map(arn.parse, self._tables) if named))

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
