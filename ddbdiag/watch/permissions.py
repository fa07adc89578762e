"""The IAM permissions that cron needs to send, publish and remember."""

from ddbdiag.aws.policy import Document, allow
from ddbdiag.config import Config
from ddbdiag.errors import BadUsage
from ddbdiag.watch.notify.destinations import StoredAddress, entries_of
from ddbdiag.watch.notify.receivers import Sns, Unusable
from ddbdiag.watch.store.bucket import parse_s3_address


def named_arns(config: Config) -> list[str]:
    return [*_topics(config), *(stored.id for stored in _stored(config) if stored.region)]


def delivery_statements(config: Config, partition: str) -> list[Document]:
    cron, s3 = config.cron, f"arn:{partition}:s3:::"
    pages = [parse_s3_address("--publish", cron.publish)] if cron.publish else []
    state = [parse_s3_address("--state", cron.state)] if cron.state and cron.state_is_in_s3 else []
    parameters, secrets = (
        [_stored_arn(stored, partition) for stored in _stored(config) if stored.service == service]
        for service in ("ssm", "secretsmanager")
    )
    return [
        allow("SendMessages", ["sns:Publish"], _topics(config)),
        allow("PublishPages", ["s3:PutObject"], [f"{s3}{bucket}/{prefix}*" for bucket, prefix in pages]),
        allow(
            "KeepState",
            ["s3:GetObject", "s3:PutObject", "s3:DeleteObject"],
            [f"{s3}{bucket}/{prefix}*" for bucket, prefix in state],
        ),
        # Without this, S3 answers "access denied" for a state that does not exist yet.
        allow("SeeThatNoStateExists", ["s3:ListBucket"], [f"{s3}{bucket}" for bucket, _ in state]),
        allow("ReadAddressParameters", ["ssm:GetParameter"], parameters),
        allow("ReadAddressSecrets", ["secretsmanager:GetSecretValue"], secrets),
    ]


def _topics(config: Config) -> list[str]:
    addresses = [entry.to for entry in entries_of(config.cron)]
    if unusable := next((to for to in addresses if isinstance(to, Unusable)), None):  # it may be meant as a topic
        raise BadUsage(unusable.why)
    return list(dict.fromkeys(to.address for to in addresses if isinstance(to, Sns)))


def _stored(config: Config) -> list[StoredAddress]:
    return [entry.to for entry in entries_of(config.cron) if isinstance(entry.to, StoredAddress)]


def _stored_arn(stored: StoredAddress, partition: str) -> str:
    if stored.region:
        return stored.id
    # Secrets Manager ends each ARN with six random characters.
    name = f"parameter/{stored.id.lstrip('/')}" if stored.service == "ssm" else f"secret:{stored.id}-??????"
    return f"arn:{partition}:{stored.service}:*:*:{name}"
