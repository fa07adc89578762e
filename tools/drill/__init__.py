"""Throttles a few real tables in a sandbox account, to see whether ddbdiag names each cause and its fix works."""
