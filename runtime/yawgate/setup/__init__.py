"""The installer's web page: `server` routes requests to a `SetupSession`; `ConfigFile` saves it."""
