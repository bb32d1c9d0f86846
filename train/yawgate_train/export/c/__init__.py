"""Exports a model as C99."""
