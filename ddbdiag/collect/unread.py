"""The `what` of each gap that other code tells apart from the rest."""

SETTINGS = "the settings and indexes"
SCALING = "auto scaling"
DELETED = "throttling on deleted tables and indexes"
TOTALS = "the throttle metrics"
