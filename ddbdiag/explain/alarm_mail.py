"""Reads the e-mail that CloudWatch sends for an alarm."""

import re

from ddbdiag.explain.alarms import Alarm, read_alarms

MAIL_HEADING = "Alarm Details:"
_MAIL_OPENING = r"You\s+are\s+receiving\s+this\s+email\s+because\s+your\s+Amazon\s+CloudWatch"
_MAIL_SUBJECT = r"""(?:ALARM|OK|INSUFFICIENT_DATA): ".{0,1000}?"""
_NOT_NEXT_MAIL = rf"(?:(?!{MAIL_HEADING}|{_MAIL_OPENING}).)"
_MAIL = re.compile(
    rf"(?:(?:{_MAIL_SUBJECT})?{_MAIL_OPENING}{_NOT_NEXT_MAIL}{{0,3000}})?{MAIL_HEADING}"
    rf"{_NOT_NEXT_MAIL}{{0,2500}}?State Change:\s+\w+\s+-\S+\s+(?P<state>[A-Z_]+)"
    rf"(?P<fields>{_NOT_NEXT_MAIL}{{0,6000}}(?:Alarm Arn|MetricName|MetricExpression|Dimensions):"
    r"(?:\s*\[[^\]]{0,300}\])*[^\n]*)",
    re.DOTALL,
)
_MAIL_FIELD = re.compile(
    r"(Reason for State Change|Timestamp|AWS Account|Alarm Arn|MetricNamespace|MetricName|MetricExpression|Dimensions):"
    r"\s+(.*?)(?=\s+(?:> ?)*[-*] +[A-Z][\w ]+:|\n[> ]*\n|\Z)",
    re.DOTALL,
)
_MAIL_WRAP = re.compile(r"(-?)\n[> ]*")  # a name may be wrapped after a hyphen
_MAIL_DIMENSION = re.compile(r"\[(\w+)\s+=\s+([^\]\s]+)\]")


def take_mail_alarms(text: str, alarms: list[Alarm]) -> str:
    """Add the alarms in any e-mail of a text to `alarms`, and return the text without them."""
    if MAIL_HEADING not in text:
        return text
    for mail in _MAIL.finditer(text):
        alarms += read_alarms(_as_sns_message(mail))
    return _MAIL.sub("", text)


def _as_sns_message(mail: re.Match[str]) -> dict[str, object]:
    """The e-mail is the same message in another layout."""
    fields: dict[str, str] = {}
    metrics: list[dict[str, object]] = []
    for label, wrapped in _MAIL_FIELD.findall(mail["fields"]):
        fields[label] = value = " ".join(_MAIL_WRAP.sub(lambda wrap: wrap[1] or " ", wrapped).split())
        if label == "MetricNamespace":
            metrics.append({"Namespace": value})
        elif label == "MetricExpression":
            metrics.append({"Expression": value})
        elif label == "MetricName" and metrics:
            metrics[-1]["MetricName"] = value
        elif label == "Dimensions" and metrics:
            metrics[-1]["Dimensions"] = dict(_MAIL_DIMENSION.findall(value))
    return {
        "AlarmName": "mail",
        "AlarmArn": fields.get("Alarm Arn"),
        "AWSAccountId": fields.get("AWS Account"),
        "NewStateValue": mail["state"],
        "NewStateReason": fields.get("Reason for State Change"),
        "StateChangeTime": fields.get("Timestamp"),
        "Trigger": {"Metrics": metrics},
    }
