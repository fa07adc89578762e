"""Reaching AWS: credentials, accounts, clients, their failures and their cost."""
