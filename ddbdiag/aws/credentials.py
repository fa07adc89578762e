"""Finding the caller's credentials as any boto3 program does, within a time limit."""

import os
import subprocess
import threading
from typing import Any, NamedTuple

import boto3
import botocore.session
from botocore.credentials import RefreshableCredentials
from botocore.exceptions import ProfileNotFound

from ddbdiag.aws.failures import Unreadable, unreadable
from ddbdiag.errors import suggestion
from ddbdiag.timeouts import within

UNATTENDED_SECONDS, ATTENDED_SECONDS = 20, 120  # at a terminal, a person may be typing a code


class SignedSession(NamedTuple):
    """`secrets` are the values to keep out of error text. Entering a role adds to them."""

    boto: boto3.Session
    secrets: set[str]


class OwnCredentials:
    """They are looked for once, when they are first needed. `given` replaces the session that boto3 would make."""

    def __init__(self, profile: str | None, given: boto3.Session | None = None) -> None:
        self._profile, self._given = profile, given
        self._core = given._session if given else botocore.session.Session()
        self._found: SignedSession | Unreadable | None = None
        self._helpers: list[subprocess.Popen[bytes]] = []
        self._looking = threading.Lock()

    @property
    def profile(self) -> str | None:
        return self._profile or self._core.profile

    def session(self) -> SignedSession:
        with self._looking:
            self._found = self._found or self._look()
        if isinstance(self._found, Unreadable):
            raise self._found
        return self._found

    def _look(self) -> SignedSession | Unreadable:
        seconds = ATTENDED_SECONDS if os.isatty(0) else UNATTENDED_SECONDS
        overrun = Unreadable(f"no credentials came within {seconds} seconds; check the profile's credential_process")
        try:
            return within(seconds, self._open, overrun)
        except ProfileNotFound as error:
            hint = suggestion(error.kwargs["profile"], self._core.available_profiles)
            return Unreadable(f"{error}.{hint or ' `aws configure list-profiles` shows those there are'}")
        except Exception as error:  # providers raise what they like: RuntimeError, ValueError, OSError and more
            for helper in self._helpers:  # or under cron, each pass would leave one behind
                helper.kill()
            return unreadable("loading the credentials", error, ())

    def _start_helper(self, *words: Any, **options: Any) -> "subprocess.Popen[bytes]":
        self._helpers.append(subprocess.Popen(*words, **options))
        return self._helpers[-1]

    def _open(self) -> SignedSession:
        session = self._given or boto3.Session(botocore_session=self._core, profile_name=self._profile)
        if not self._given:
            self._core.get_component("credential_provider").get_provider("custom-process")._popen = self._start_helper
        if (credentials := session.get_credentials()) is None:
            raise Unreadable("No AWS credentials were found. Sign in, or give --profile. `ddbdiag demo` needs none")
        found = credentials.get_frozen_credentials()
        given = [value or "" for value in (found.access_key, found.secret_key, found.token)]
        # A file of variables with Windows line ends leaves a carriage return on each.
        key, secret, token = (value.strip() for value in given)
        replaceable = not isinstance(credentials, RefreshableCredentials)
        if not all(it.isascii() and it.isprintable() for it in ((key, secret, token) if replaceable else given)):
            raise Unreadable("the access key, secret key or session token holds a line break or a stray character")
        if replaceable and [key, secret, token] != given:
            self._core.set_credentials(key, secret, token or None)
        return SignedSession(session, {key, secret, token})
