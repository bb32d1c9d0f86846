"""Learns how a camera is mounted, and turns its angles into the door's."""
