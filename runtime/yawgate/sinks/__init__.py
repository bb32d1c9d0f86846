"""Where a door's events go. `base` has the interface, and `registry` lists the built-in sinks."""
