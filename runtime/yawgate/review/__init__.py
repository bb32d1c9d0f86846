"""`yawgate review`: runs a door over recordings, and reports whom it missed and why."""
