"""Follows heads through the frames of a fixed camera."""
