"""Turns tracked heads into visits, their events and their best frames."""
