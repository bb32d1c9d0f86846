"""MediaPipe Face Mesh, for speed.py, which runs this in MediaPipe's own environment.

With a photo as its argument, it answers once. Otherwise each line on stdin names a mode and a .npy
file of RGB frames, and is answered with the CPU seconds and the fraction with a face.
"""

import sys
import time

import mediapipe
import numpy as np
from PIL import Image

FaceMesh = mediapipe.solutions.face_mesh.FaceMesh

if sys.argv[1:]:
    photo = np.asarray(Image.open(sys.argv[1]).convert("RGB"))
    print(bool(FaceMesh(static_image_mode=True).process(photo).multi_face_landmarks), flush=True)
else:
    meshes = {"still": FaceMesh(static_image_mode=True), "track": FaceMesh()}
    for line in sys.stdin:
        mode, path = line.strip().split(" ", 1)
        frames = np.load(path)
        meshes[mode].process(frames[0])
        start = time.process_time()
        found = [bool(meshes[mode].process(frame).multi_face_landmarks) for frame in frames]
        print((time.process_time() - start) / len(frames), np.mean(found), flush=True)
