"""The Resource Groups Tagging API."""

from tests.simulator.region import Region
from tests.simulator.wire import AwsError, Json, page

PAGE_SIZE = 100


def get_resources(region: Region, params: Json) -> Json:
    """It leaves out untagged tables, and still lists deleted ones."""
    arns = set(params.get("ResourceARNList", ()))
    if len(arns) > PAGE_SIZE or (arns and len(params) > 1):
        raise AwsError("InvalidParameterException", "ResourceARNList takes up to 100 ARNs, and no filter or paging.")
    wants_tables = {"dynamodb", "dynamodb:table"} & set(params.get("ResourceTypeFilters") or ["dynamodb"])
    mappings = [
        {"ResourceARN": arn, "Tags": [{"Key": key, "Value": value} for key, value in table.tags.items()]}
        for table in region.specs
        if wants_tables and table.tags and table.created < region.until
        if (arn := region.table_arn(table.name)) in arns or not arns
    ]
    size = min(PAGE_SIZE, params.get("ResourcesPerPage", PAGE_SIZE))
    return {"PaginationToken": ""} | page("ResourceTagMappingList", mappings, params, size, "PaginationToken")
