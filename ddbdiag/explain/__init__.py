"""Reads an exception or a log, and says what it proves about throttling. It never reaches AWS."""
