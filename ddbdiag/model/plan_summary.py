"""What an audit says of a Terraform plan as a whole."""

from msgspec import Struct


class PlanSummary(Struct):
    """`tables` counts those that the plan changes and that were judged."""

    tables: int
