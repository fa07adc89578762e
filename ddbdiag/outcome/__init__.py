"""What every job's outcome shares: its fields, its charts and its verdict."""
