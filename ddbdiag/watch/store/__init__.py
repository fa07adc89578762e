"""Where cron keeps its state and pages: a folder, or a prefix in S3."""
