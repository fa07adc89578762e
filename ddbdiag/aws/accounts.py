"""Which accounts and Regions to read, and the credentials for each."""

import copy
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import boto3
import botocore.session
from botocore.credentials import CredentialProvider, CredentialResolver, Credentials, RefreshableCredentials

from ddbdiag.aws.client import WORKERS, Client, Clients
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
    home_region: str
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


def sign_in(config: Config, context: RunContext) -> Account:
    """The caller's own account, found as any boto3 program finds it."""
    try:
        session = context.credentials.session()
        session.secrets.add(config.external_id or "")
        own_region = session.boto.region_name
        region = next(iter(config.regions or Selection(config).regions), None) or own_region
        if not region and not config.all_regions:
            raise CannotRun("No Region is set. Give --region, or set AWS_DEFAULT_REGION.")
        # Prefer the SDK's own Region: the first one named may not be enabled, and STS would refuse it there.
        if len(config.regions) > 1 and own_region in config.regions:
            region = own_region
        account = Account("", "", context.clients(), region or "us-east-1", profile=context.credentials.profile)
        identity = account.client("sts").call("GetCallerIdentity")
        if not (named := _CALLER_ARN.match(identity.get("Arn") or "")):
            raise Unreadable("sts:GetCallerIdentity named no account")
    except Unreadable as error:
        raise CannotRun(sentence(f"Cannot sign in to AWS: {error}")) from error
    account.partition, account.id, account.clock_error = named[1], named[2], clock_error(identity)
    return account


def find_places(caller: Account, config: Config) -> tuple[list[tuple[Account, str]], list[Gap]]:
    """Every account and Region to read, and a gap for each account that cannot be entered."""
    selection, gaps = Selection(config), []
    roles: dict[str, tuple[str | None, str | None]] = {role.split(":")[4]: (role, None) for role in config.role_arns}
    if config.organization_role:
        try:
            roles = dict(_organization(caller, config.organization_role)) | roles
        except Unreadable as error:
            gaps.append(Gap("accounts", str(error)))
    if not config.role_arns:
        roles.setdefault(caller.id, (None, None))

    def enter(account_id: str) -> list[tuple[Account, str]]:
        role, name = roles[account_id]
        try:
            account = _assume(caller, account_id, role, config.external_id) if role else caller
            account.name = name
            regions = account.enabled_regions if config.all_regions else config.regions or selection.regions
        except Unreadable as error:
            gaps.append(Gap("account", f"{error}{f' for {role}' if role else ''}", account_id))
            return []
        return [(account, region) for region in regions or [caller.home_region] if not selection.skips(region)]

    wanted = [account_id for account_id, (_, name) in sorted(roles.items()) if not selection.skips(account_id, name)]
    with ThreadPoolExecutor(WORKERS) as pool:
        places = [place for found in pool.map(enter, wanted) for place in found]
    if not places and not gaps:
        raise BadUsage("--exclude leaves no account or Region to read.")
    return places, gaps


def _organization(caller: Account, role_name: str) -> Iterator[tuple[str, tuple[str | None, str | None]]]:
    """The role and name of each active account. The caller's own account needs no role."""
    for row in caller.client("organizations").rows("ListAccounts", "Accounts"):
        if row.get("State", row.get("Status", "ACTIVE")) == "ACTIVE":
            role = f"arn:{caller.partition}:iam::{row['Id']}:role/{role_name}"
            yield row["Id"], (None if row["Id"] == caller.id else role, row.get("Name"))


class _Provider(CredentialProvider):
    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials

    def load(self) -> Credentials:
        return self._credentials


def _assume(caller: Account, account_id: str, role: str, external_id: str | None) -> Account:
    def fetch() -> dict[str, str]:
        extra = {"ExternalId": external_id} if external_id else {}
        keys = caller.client("sts").field("AssumeRole", "Credentials", RoleArn=role, RoleSessionName="ddbdiag", **extra)
        caller.clients.session().secrets.update(
            keys[name] for name in ("AccessKeyId", "SecretAccessKey", "SessionToken")
        )
        return {
            "access_key": keys["AccessKeyId"],
            "secret_key": keys["SecretAccessKey"],
            "token": keys["SessionToken"],
            "expiry_time": keys["Expiration"].isoformat(),
            "account_id": account_id,
        }

    credentials = RefreshableCredentials.create_from_metadata(fetch(), fetch, "assume-role")
    # Sharing the caller's parts keeps its settings, and saves loading each service's model again.
    base = caller.clients.session().boto._session
    core = botocore.session.Session(
        event_hooks=copy.copy(base.get_component("event_emitter")), include_builtin_handlers=False, profile=base.profile
    )
    for part in ("data_loader", "config_store"):
        core.register_component(part, base.get_component(part))
    core.register_component("credential_provider", CredentialResolver([_Provider(credentials)]))
    session = caller.clients.session()._replace(boto=boto3.Session(botocore_session=core))
    return Account(account_id, caller.partition, Clients(lambda: session, caller.meter), caller.home_region)
