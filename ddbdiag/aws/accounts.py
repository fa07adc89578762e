"""Which accounts and Regions to read, and the credentials for each."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from botocore.credentials import AssumeRoleCredentialFetcher, RefreshableCredentials

from ddbdiag.aws.client import WORKERS, Client, Clients, Reply
from ddbdiag.aws.context import RunContext
from ddbdiag.aws.failures import Unreadable, clock_error
from ddbdiag.aws.meter import Meter
from ddbdiag.aws.selection import Selection
from ddbdiag.config import Config
from ddbdiag.errors import BadUsage, CannotRun
from ddbdiag.model.coverage import Gap
from ddbdiag.model.place import Place
from ddbdiag.words import sentence

_CALLER_ARN = re.compile(r"arn:([a-z-]+):\w+::(\d+):")


@dataclass
class Account:
    id: str
    partition: str
    clients: Clients
    home_region: str  # where a table's bare name is looked for, unless Regions are given
    name: str | None = None
    profile: str | None = None
    clock_error: float = 0  # the seconds by which this machine is ahead of AWS

    @property
    def meter(self) -> Meter:
        return self.clients.meter

    def client(self, service: str, region: str | None = None) -> Client:
        return self.clients.of(service, region or self.home_region)

    @cached_property
    def enabled_regions(self) -> list[str]:
        return sorted(region["RegionName"] for region in self.client("ec2").field("DescribeRegions", "Regions"))

    def place(self, region: str) -> Place:
        return Place(
            account=self.id, region=region, partition=self.partition, account_name=self.name, profile=self.profile
        )


class _Entry(NamedTuple):
    """How to enter an account: through a role, or with none as the caller."""

    role: str | None = None
    name: str | None = None


def sign_in(config: Config, context: RunContext) -> Account:
    """The caller's own account, found as any boto3 program finds it."""
    try:
        session = context.credentials.session()
        session.secrets.add(config.external_id or "")
        region = _home_region(config, session.boto.region_name)
        account = Account("", "", context.clients(), region, profile=context.credentials.profile)
        identity = account.client("sts").call("GetCallerIdentity")
        if not (named := _CALLER_ARN.match(identity.get("Arn") or "")):
            raise Unreadable("sts:GetCallerIdentity named no account")
    except Unreadable as error:
        raise CannotRun(sentence(f"Cannot sign in to AWS: {error}")) from error
    account.partition, account.id, account.clock_error = named[1], named[2], clock_error(identity)
    return account


def _home_region(config: Config, sdk_region: str | None) -> str:
    """The SDK's own Region if it is to be read: another may not be enabled, and STS would refuse it there."""
    default = config.regions or ([sdk_region] if sdk_region else [])
    regions = Selection(config).regions(default) or default
    if not regions and not config.all_regions:
        raise CannotRun("No Region is set. Give --region, or set AWS_DEFAULT_REGION.")
    return sdk_region if sdk_region and sdk_region in regions else next(iter(regions), "us-east-1")


def find_places(caller: Account, config: Config) -> tuple[list[tuple[Account, str]], list[Gap]]:
    """Every account and Region to read, and a gap for each account that cannot be entered."""
    selection = Selection(config)
    entries, gaps = _known_accounts(caller, config)
    chosen = _chosen_accounts(entries, config, all_known=not gaps)
    entries.setdefault(caller.id, _Entry())
    wanted = {account for account in chosen if selection.may_be_in(account)} | (selection.accounts & entries.keys())
    # If every ARN is of an account out of reach, one listing leads to the usual answer that no table matches.
    wanted = wanted or set(chosen[:1])

    def enter(account_id: str) -> list[tuple[Account, str]]:
        role, name = entries[account_id]
        try:
            account = _assume(caller, account_id, role, config.external_id) if role else caller
            account.name = name
            default = account.enabled_regions if config.all_regions else config.regions or [caller.home_region]
        except Unreadable as error:
            gaps.append(Gap("account", f"{error} for {role}" if role else str(error), account_id))
            return []
        regions = selection.regions(default if account_id in chosen else [], account_id) or default
        return [(account, region) for region in regions if not selection.skips(region)]

    kept = [account for account in sorted(wanted) if not selection.skips(account, entries[account].name)]
    with ThreadPoolExecutor(WORKERS) as pool:
        places = [place for found in pool.map(enter, kept) for place in found]
    if not places and not gaps:
        raise BadUsage("--exclude leaves no account or Region to read.")
    return places, gaps


def _known_accounts(caller: Account, config: Config) -> tuple[dict[str, _Entry], list[Gap]]:
    entries, gaps = ({} if config.role_arns else {caller.id: _Entry()}), []
    if config.organization_role:
        try:
            for row in caller.client("organizations").rows("ListAccounts", "Accounts"):
                if row.get("State", row.get("Status", "ACTIVE")) == "ACTIVE":
                    role = f"arn:{caller.partition}:iam::{row['Id']}:role/{config.organization_role}"
                    entries[row["Id"]] = _Entry(None if row["Id"] == caller.id else role, row.get("Name"))
        except Unreadable as error:
            gaps.append(Gap("accounts", str(error)))
    return entries | {role.split(":")[4]: _Entry(role) for role in config.role_arns}, gaps


def _chosen_accounts(entries: dict[str, _Entry], config: Config, all_known: bool) -> list[str]:
    if all_known and (unknown := [account for account in config.accounts if account not in entries]):
        raise BadUsage(
            f"Account {unknown[0]} cannot be reached with these options. Check the id, and give --profile, --role-arn "
            "or --organization-role."
        )
    return [account for account in sorted(entries) if not config.accounts or account in config.accounts]


def _assume(caller: Account, account_id: str, role: str, external_id: str | None) -> Account:
    session, sts = caller.clients.session(), caller.client("sts")
    arguments = {"RoleSessionName": "ddbdiag"} | ({"ExternalId": external_id} if external_id else {})
    fetcher = AssumeRoleCredentialFetcher(lambda *_, **__: sts.boto, session.boto.get_credentials(), role, arguments)

    def fetch() -> Reply:
        keys = sts.run("AssumeRole", fetcher.fetch_credentials)
        session.secrets.update(keys[name] for name in ("access_key", "secret_key", "token"))
        return keys

    credentials = RefreshableCredentials.create_from_metadata(fetch(), fetch, "assume-role")
    entered = session._replace(credentials=credentials, account=account_id)
    return Account(account_id, caller.partition, Clients(lambda: entered, caller.meter), caller.home_region)
