"""Infrastructure code: reading it into changes, and writing changes as code."""
