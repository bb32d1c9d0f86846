"""Takes visitors' images from a camera's main stream, while its substream is tracked."""
