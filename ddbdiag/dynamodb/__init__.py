"""DynamoDB's arithmetic: units, limits, burst credit, auto scaling and prices."""
