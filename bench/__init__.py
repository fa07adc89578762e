"""`make bench`: every command on simulated accounts, as a ratio to plain boto3 in the same run."""
