"""Finds the alarms in a text: pasted JSON, CloudWatch's e-mail, and other tools' alerts."""

import re
from dataclasses import dataclass, field
from datetime import datetime

from msgspec.structs import replace

from ddbdiag.explain.alarms import ALARM_KEY, Alarm, read_alarms, take_json_alarms
from ddbdiag.explain.alerts import find_alerts
from ddbdiag.explain.error_times import ErrorTimes
from ddbdiag.explain.passage import to_ascii

MAX_ALARMS = 10_000
_MAIL_HEADING = "Alarm Details:"
ALARM_CLUES = (ALARM_KEY.pattern, _MAIL_HEADING)

_MAIL_OPENING = r"You\s+are\s+receiving\s+this\s+email\s+because\s+your\s+Amazon\s+CloudWatch"
_MAIL_SUBJECT = r"""(?:ALARM|OK|INSUFFICIENT_DATA): ".{0,1000}?"""
_NOT_NEXT_MAIL = rf"(?:(?!{_MAIL_HEADING}|{_MAIL_OPENING}).)"
_MAIL = re.compile(
    rf"(?:(?:{_MAIL_SUBJECT})?{_MAIL_OPENING}{_NOT_NEXT_MAIL}{{0,3000}})?{_MAIL_HEADING}"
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


@dataclass
class AlarmHistory:
    """How often one alarm was reported in one state, and when."""

    count: int = 0
    times: ErrorTimes = field(default_factory=ErrorTimes)


@dataclass
class AlarmsSeen:
    """`histories` is by an alarm without its time."""

    histories: dict[Alarm, AlarmHistory] = field(default_factory=dict)
    overflowed: bool = False

    def take_from(self, chunk: bytes) -> bytes:
        """Note the alarms in a piece of text, and return the rest of it.

        An alarm's name and description must not be read as errors: they speak of throttling when all is well, too.
        """
        alarms: list[Alarm] = []
        text = to_ascii(take_json_alarms(chunk.decode(errors="replace"), alarms))
        if _MAIL_HEADING in text:
            for mail in _MAIL.finditer(text):
                alarms += read_alarms(_as_sns_message(mail))
            text = _MAIL.sub("", text)
        for alarm, at in (*((alarm, alarm.at) for alarm in alarms), *find_alerts(text)):
            self._add(replace(alarm, at=None), at)
        return text.encode()

    def _add(self, alarm: Alarm, at: datetime | None) -> None:
        if alarm not in self.histories and len(self.histories) >= MAX_ALARMS and not alarm.shows_throttling:
            self.overflowed = True
            return
        history = self.histories.setdefault(alarm, AlarmHistory())
        history.count += 1
        if at:
            history.times.moments.append(at)
            history.times.compact()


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
