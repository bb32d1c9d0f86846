"""Finds the heads in one image."""
