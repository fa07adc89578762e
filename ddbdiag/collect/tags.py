"""The tags that say who owns a table. They are read in bulk, and only those that the settings name are kept."""

from msgspec import Struct

from ddbdiag.aws.failures import Unreadable
from ddbdiag.collect.reader import Reader
from ddbdiag.dynamodb import arn
from ddbdiag.model.snapshot import Observed, Table

MAX_ARNS = 100


class _Tag(Struct, rename="pascal"):
    key: str = ""
    value: str = ""


class _Tagged(Struct, rename={"arn": "ResourceARN", "tags": "Tags"}):
    arn: str = ""
    tags: list[_Tag] = []


def read_tags(reader: Reader, observed: Observed, tables: list[Table], keys: set[str]) -> None:
    """Fill in `tags`, under keys in lower case. A failure is a note, since it can hide no throttling."""
    if not keys or not tables or observed.tags_failure:
        return
    place = reader.place
    by_arn = {arn.table_arn(place.partition, place.region, place.account, table.name): table for table in tables}
    chosen = (
        {"ResourceARNList": list(by_arn)} if len(by_arn) <= MAX_ARNS else {"ResourceTypeFilters": ["dynamodb:table"]}
    )
    try:
        client = reader.client("tag")
        tagged = {row.arn: row.tags for row in client.rows("GetResources", "ResourceTagMappingList", _Tagged, **chosen)}
    except Unreadable as error:
        observed.tags_failure = str(error)
        reader.note(f"The tables' tags were not read, so their owners are not known: {error}.")
        return
    for name, table in by_arn.items():
        table.tags = {tag.key.casefold(): tag.value for tag in tagged.get(name, ()) if tag.key.casefold() in keys}
