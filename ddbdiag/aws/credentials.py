"""Finding the caller's credentials as any boto3 program does, within a time limit."""

import os
import shlex
import subprocess
import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import boto3
import botocore.session
from botocore.credentials import Credentials, ProcessProvider, RefreshableCredentials
from botocore.exceptions import ProfileNotFound, SSOError, TokenRetrievalError

from ddbdiag.aws.failures import Unreadable, unreadable
from ddbdiag.errors import suggestion
from ddbdiag.timeouts import within

SSO_ERRORS = SSOError, TokenRetrievalError
UNATTENDED_SECONDS, ATTENDED_SECONDS = 20, 120  # at a terminal, a person may be typing a code


class SignedSession(NamedTuple):
    """`secrets` are the values to keep out of error text. `credentials`, such as a role's, replace those of `boto`."""

    boto: boto3.Session
    secrets: set[str]
    sso_failure: Callable[[], Unreadable]
    credentials: Credentials | None = None
    account: str = ""  # of an assumed role, for the log


class OwnCredentials:
    """They are looked for once, when they are first needed. `given` replaces the session that boto3 would make."""

    def __init__(self, profile: str | None, given: boto3.Session | None = None) -> None:
        self._profile, self._given = profile, given
        self._found: SignedSession | Unreadable | None = None
        self._helpers: list[subprocess.Popen[bytes]] = []
        self._looking = threading.Lock()

    @property
    def profile(self) -> str | None:
        if self._given:
            return self._profile or (None if self._given.profile_name == "default" else self._given.profile_name)
        return self._profile or self._core.profile

    @cached_property
    def _core(self) -> botocore.session.Session:
        return botocore.session.Session()

    def session(self) -> SignedSession:
        with self._looking:
            self._found = self._found or self._look()
        if isinstance(self._found, Unreadable):
            raise self._found
        return self._found

    def sso_failure(self) -> Unreadable:
        """A profile that assumes a role cannot log in itself, so the line names the end of its `source_profile`s."""
        profile, profiles = self.profile, dict(self._core.full_config["profiles"])
        while source := profiles.pop(profile or "default", {}).get("source_profile"):
            profile = source
        login = shlex.join(["aws", "sso", "login", *(["--profile", profile] if profile else [])])
        return Unreadable(f"the SSO token is missing or has expired. Run `{login}`")

    def _look(self) -> SignedSession | Unreadable:
        seconds = ATTENDED_SECONDS if os.isatty(0) else UNATTENDED_SECONDS
        overrun = Unreadable(f"no credentials came within {seconds} seconds; check the profile's credential_process")
        try:
            return within(seconds, self._open, overrun)
        except ProfileNotFound as error:
            hint = suggestion(error.kwargs["profile"], self._core.available_profiles)
            return Unreadable(f"{error}.{hint or ' `aws configure list-profiles` shows those there are'}")
        except SSO_ERRORS:
            return self.sso_failure()
        except MemoryError:
            raise
        except Exception as error:  # providers raise what they like: RuntimeError, ValueError, OSError and more
            for helper in self._helpers:  # or under cron, each pass would leave one behind
                helper.kill()
            return unreadable("loading the credentials", error, ())

    def _start_helper(self, *words: Any, **options: Any) -> "subprocess.Popen[bytes]":
        self._helpers.append(subprocess.Popen(*words, **options))
        return self._helpers[-1]

    def _new_session(self) -> boto3.Session:
        """With a credential_process that can be ended if it hangs."""
        core = self._core
        session = boto3.Session(botocore_session=core, profile_name=self._profile)
        providers = core.get_component("credential_provider")
        providers.remove(ProcessProvider.METHOD)
        process = ProcessProvider(session.profile_name, lambda: core.full_config, self._start_helper)
        providers.insert_before("config-file", process)
        return session

    def _open(self) -> SignedSession:
        session = self._given or self._new_session()
        if (credentials := session.get_credentials()) is None:
            raise Unreadable("No AWS credentials were found. Sign in, or give --profile. `ddbdiag demo` needs none")
        found = credentials.get_frozen_credentials()
        given = [value or "" for value in (found.access_key, found.secret_key, found.token)]
        # A file of variables with Windows line ends leaves a carriage return on each.
        keys = given if isinstance(credentials, RefreshableCredentials) else [value.strip() for value in given]
        if not all(value.isascii() and value.isprintable() for value in keys):
            raise Unreadable("the access key, secret key or session token holds a line break or a stray character")
        return SignedSession(
            session,
            set(keys),
            self.sso_failure,
            None if keys == given else Credentials(keys[0], keys[1], keys[2] or None),
        )
