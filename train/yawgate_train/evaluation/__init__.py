"""Scores a model or a fit configuration, and writes the report."""
