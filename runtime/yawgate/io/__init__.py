"""Input and output: images, video, tables, atomic writes, URLs and TLS."""
