"""Advice that is sized, replayed, priced and ready to paste. A remedy is a change from today's `Limits`."""
