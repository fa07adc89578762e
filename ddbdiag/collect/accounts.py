"""Which accounts and Regions to read, and the credentials for each."""

import copy
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property

import boto3
import botocore.session
from botocore.credentials import CredentialProvider, CredentialResolver, Credentials, RefreshableCredentials
from botocore.exceptions import BotoCoreError, ClientError, ProfileNotFound

from ddbdiag.collect.client import WORKERS, Client, Meter, Unreadable
from ddbdiag.collect.selection import Selection
from ddbdiag.config import Config
from ddbdiag.errors import BadUsage, CannotRun, suggestion
from ddbdiag.model.snapshot import Gap, Place


@dataclass
class Account:
    id: str
    partition: str
    session: boto3.Session
    home_region: str
    meter: Meter
    name: str | None = None
    profile: str | None = None
    _clients: dict[tuple[str, str], Client] = field(default_factory=dict)
    _making: threading.Lock = field(default_factory=threading.Lock)

    def client(self, service: str, region: str | None = None) -> Client:
        key = service, region or self.home_region
        with self._making:  # or workers that start together would each make one
            if key not in self._clients:
                self._clients[key] = Client(self.session, *key, self.meter)
        return self._clients[key]

    @cached_property
    def enabled_regions(self) -> list[str]:
        return sorted(region["RegionName"] for region in self.client("ec2").field("DescribeRegions", "Regions"))

    def place(self, region: str) -> Place:
        return Place(
            account=self.id, region=region, partition=self.partition, account_name=self.name, profile=self.profile
        )


def sign_in(config: Config, meter: Meter, core: botocore.session.Session | None = None) -> Account:
    """The caller's own account, found as any boto3 program finds it."""
    core = core or botocore.session.Session()
    try:
        session = boto3.Session(botocore_session=core, profile_name=config.profile)
        region = next(iter(config.regions or Selection(config).regions), None) or session.region_name
        if session.get_credentials() is None:
            raise CannotRun("No AWS credentials were found. Sign in, or give --profile. `ddbdiag demo` needs none.")
        if not region and not config.all_regions:
            raise CannotRun("No Region is set. Give --region, or set AWS_DEFAULT_REGION.")
        region = region or "us-east-1"
        # Prefer the SDK's own Region: the first one named may not be enabled, and STS would refuse it there.
        if len(config.regions) > 1 and session.region_name in config.regions:
            region = session.region_name
        account = Account("", "", session, region, meter, profile=config.profile or core.profile)
        _, account.partition, _, _, account.id, *_ = account.client("sts").field("GetCallerIdentity", "Arn").split(":")
    except ProfileNotFound as error:
        hint = suggestion(error.kwargs["profile"], core.available_profiles)
        raise CannotRun(f"{error}.{hint or ' `aws configure list-profiles` shows those there are.'}") from error
    except (Unreadable, BotoCoreError, ClientError) as error:
        raise CannotRun(f"Cannot sign in to AWS: {error}.") from error
    return account


def find_places(caller: Account, config: Config) -> tuple[list[tuple[Account, str]], list[Gap]]:
    """Every account and Region to read, and a gap for each account that cannot be entered."""
    selection, gaps = Selection(config), []
    roles: dict[str, tuple[str | None, str | None]] = {role.split(":")[4]: (role, None) for role in config.role_arns}
    if config.organization_role:
        try:
            roles = dict(_organization(caller, config.organization_role)) | roles
        except Unreadable as error:
            gaps.append(Gap(None, None, None, "the organisation's accounts", str(error)))
    if not config.role_arns:
        roles.setdefault(caller.id, (None, None))

    def enter(account_id: str) -> list[tuple[Account, str]]:
        role, name = roles[account_id]
        try:
            account = _assume(caller, account_id, role, config.external_id) if role else caller
            account.name = name
            regions = account.enabled_regions if config.all_regions else config.regions or selection.regions
        except Unreadable as error:
            gaps.append(Gap(account_id, None, None, "the whole account", f"{error}{f' for {role}' if role else ''}"))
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
        return {
            "access_key": keys["AccessKeyId"],
            "secret_key": keys["SecretAccessKey"],
            "token": keys["SessionToken"],
            "expiry_time": keys["Expiration"].isoformat(),
            "account_id": account_id,
        }

    credentials = RefreshableCredentials.create_from_metadata(fetch(), fetch, "assume-role")
    # Sharing the caller's parts keeps its settings, and saves loading each service's model again.
    base = caller.session._session
    core = botocore.session.Session(
        event_hooks=copy.copy(base.get_component("event_emitter")), include_builtin_handlers=False, profile=base.profile
    )
    for part in ("data_loader", "config_store"):
        core.register_component(part, base.get_component(part))
    core.register_component("credential_provider", CredentialResolver([_Provider(credentials)]))
    return Account(account_id, caller.partition, boto3.Session(botocore_session=core), caller.home_region, caller.meter)
