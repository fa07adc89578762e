"""The tags that say who owns a table. They are read in bulk, and only those that the settings name are kept."""

from ddbdiag.aws.failures import Unreadable
from ddbdiag.collect.reader import Reader
from ddbdiag.dynamodb import arn
from ddbdiag.model.snapshot import Observed, Table

MAX_ARNS = 100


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
        client, tokens = reader.client("resourcegroupstaggingapi"), ("PaginationToken", "PaginationToken")
        rows = {
            row.get("ResourceARN"): row
            for row in client.rows("GetResources", "ResourceTagMappingList", tokens, **chosen)
        }
    except Unreadable as error:
        observed.tags_failure = str(error)
        reader.note(f"The tables' tags were not read, so their owners are not known: {error}.")
        return
    for name, table in by_arn.items():
        tags = {tag.get("Key", "").casefold(): tag.get("Value", "") for tag in rows.get(name, {}).get("Tags", ())}
        table.tags = {key: value for key, value in tags.items() if key in keys}
