"""Frame sources: files, network cameras, V4L2 devices and pipes. See `factory.open_source`."""
