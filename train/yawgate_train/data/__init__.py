"""The training tables, and the images and video frames that they name."""
