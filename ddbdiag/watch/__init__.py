"""Unattended passes: memory between them, messages, lasting pages and a daily budget."""
