"""Names the cause of DynamoDB throttling."""

__version__ = "0.1.0"
