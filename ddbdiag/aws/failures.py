"""The one boundary that the error text of AWS and its libraries crosses.

A library's text can hold a session token, a password in an address or a credential helper's output, so it is replaced
by ddbdiag's own words. AWS's reason is kept, less any secret.
"""

import re
import time
from collections.abc import Collection, Mapping
from email.utils import parsedate_to_datetime
from typing import Any

import msgspec
from botocore import exceptions as errors
from botocore.parsers import ResponseParserError

from ddbdiag.words import duration, shortened

DENIED = {"AccessDenied", "AccessDeniedException", "UnauthorizedOperation", "AuthorizationError"}
EXPIRED = {"ExpiredToken", "ExpiredTokenException", "RequestExpired"}
UNRECOGNISED = {"InvalidClientTokenId", "UnrecognizedClientException", "AuthFailure"}
BADLY_SIGNED = {"SignatureDoesNotMatch", "InvalidSignatureException", "IncompleteSignature", "RequestTimeTooSkewed"}
SIGNING_TOLERANCE_SECONDS = 240
SHORTEST_SECRET = 6

# How AWS names the policy that denied a call. With no allowing identity-based policy, the permission is just missing.
_DENYING_POLICY = re.compile(r"explicit deny in an? ([\w -]+? (?:policy|boundary))|because no ([\w -]+?) allows")
# A call that uses a customer's key is refused in the name of the service that was called. Only the text tells.
_KMS_DENIAL = re.compile(r"perform: (kms:\w+)|Access to KMS is not allowed|Service: AWSKMS")
_SECRET_SHAPES = re.compile(r"(?<=://)\S*@|(?<=\?)\S+=\S+|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b")
# These name only profiles, files and settings.
_SAFE_TO_QUOTE = (
    errors.ConfigParseError,
    errors.InvalidConfigError,
    errors.InvalidRegionError,
    errors.NoCredentialsError,
    errors.NoRegionError,
    errors.PartialCredentialsError,
    errors.ProfileNotFound,
    errors.UnknownCredentialError,
    errors.MissingDependencyException,
)


class Unreadable(Exception):
    """A call failed for good, and this says why in words that are safe to show. `code` is AWS's, if it gave one."""

    def __init__(self, why: str, code: str = "") -> None:
        super().__init__(why)
        self.code = code


class DeniedByOrganization(Unreadable):
    """A service control policy forbids the call, so no permission of the caller's would help."""


class MissingPermission(Unreadable):
    """No policy forbids the call, and none of the caller's allows it."""


class OverBudget(Unreadable):
    """The call was not made, because it would pass the spending limit."""


def without_secrets(text: str, secrets: Collection[str]) -> str:
    """One short line of outside text."""
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "…") if len(secret) >= SHORTEST_SECRET else text
    return shortened(" ".join(_SECRET_SHAPES.sub("…", text).split()), 300).rstrip(".")


def clock_error(reply: Mapping[str, Any]) -> float:
    """By how many seconds this machine's clock is ahead of the one that dated a reply. Zero if it has no date."""
    try:
        return time.time() - parsedate_to_datetime(reply["ResponseMetadata"]["HTTPHeaders"]["date"]).timestamp()
    except (KeyError, ValueError):
        return 0


def describe_clock_error(seconds: float) -> str:
    return f"this machine's clock is {duration(abs(seconds) / 60)} {'ahead of' if seconds > 0 else 'behind'} AWS's"


def unreadable(action: str, error: Exception, secrets: Collection[str]) -> Unreadable:
    """`action` is what was being done, such as dynamodb:ListTables."""
    if isinstance(error, Unreadable):
        return error
    if isinstance(error, errors.ClientError):
        return _refusal(action, dict(error.response), secrets)
    return Unreadable(f"{action} failed: {_library_failure(error, secrets)}")


def _library_failure(error: Exception, secrets: Collection[str]) -> str:
    if isinstance(error, _SAFE_TO_QUOTE):
        return without_secrets(str(error), secrets)
    if isinstance(error, errors.CredentialRetrievalError):
        source = error.kwargs["provider"].replace("custom-process", "credential_process")
        return f"the {source} source gave no usable credentials; try it by hand to see why"
    if isinstance(error, errors.ConnectionError | errors.HTTPClientError):
        address = str(error.kwargs.get("endpoint_url") or "").rpartition("@")[2]
        host = address.rpartition("://")[2].partition("/")[0] or "the endpoint or proxy"
        return f"no answer from {host} ({type(error).__name__})"
    if isinstance(error, errors.PaginationError):
        return "it kept giving the same page"
    if isinstance(error, ResponseParserError | msgspec.DecodeError | KeyError):  # botocore's XML parser raises KeyError
        return "the reply is not AWS's; check the endpoint and any proxy"
    return f"the credentials are expired or malformed, or a setting of the AWS SDK is wrong ({type(error).__name__})"


def _refusal(action: str, reply: dict[str, Any], secrets: Collection[str]) -> Unreadable:
    code, message = (
        without_secrets(str(reply.get("Error", {}).get(key) or ""), secrets) for key in ("Code", "Message")
    )
    if code in DENIED:
        return _denial(action, code, str(reply["Error"].get("Message")), secrets)
    if code in BADLY_SIGNED | EXPIRED and abs(ahead := clock_error(reply)) > SIGNING_TOLERANCE_SECONDS:
        return Unreadable(f"AWS refused the request ({code}), and {describe_clock_error(ahead)}; set the clock", code)
    if code in EXPIRED:
        return Unreadable(f"the credentials have expired ({code}); sign in again", code)
    if code in BADLY_SIGNED:  # AWS's message quotes the signed request, token and all
        return Unreadable(f"AWS refused the request's signature ({code}); check the secret key", code)
    if code in UNRECOGNISED:
        why = f"AWS does not recognise the credentials ({code}); check them, and that the Region is enabled"
        return Unreadable(why, code)
    failed = f"{action} failed with {code or 'an unknown error'}"
    return Unreadable(f"{failed}: {message}" if message else failed, code)


def _denial(action: str, code: str, message: str, secrets: Collection[str]) -> Unreadable:
    if on_key := _KMS_DENIAL.search(message):
        action = f"{on_key[1] or 'kms:Decrypt'} (for {action})"
    named = _DENYING_POLICY.search(message)
    if not named or named[2] == "identity-based policy":
        if action == "sts:AssumeRole":  # AWS gives one answer to all of these
            why = "the role does not exist, does not trust the caller or wants another external id"
            return MissingPermission(f"{why}, or the permission {action} is missing ({code})", code)
        return MissingPermission(f"the permission {action} is missing ({code})", code)
    policy = without_secrets(named[1] or named[2], secrets)
    kind = DeniedByOrganization if policy == "service control policy" else Unreadable
    return kind(f"{action} is denied by {'an' if policy[0] in 'aeiou' else 'a'} {policy} ({code})", code)
