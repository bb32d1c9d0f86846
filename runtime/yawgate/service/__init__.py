"""Runs a door: the frame loop, and the delivery of its events to the sinks."""
