"""lu-vp-detect on images: prints, as JSON, each one's horizon (a, b, c) and the CPU seconds that it took."""

import json
import sys
import time

import cv2
import numpy as np
from lu_vp_detect import VPDetection

create_detector = cv2.createLineSegmentDetector


class OldShapeDetector:
    """OpenCV 5 returns segments as (N, 4), and lu-vp-detect expects (N, 1, 4)."""

    def __init__(self, *arguments):
        self.detector = create_detector(*arguments)

    def detect(self, image):
        return [self.detector.detect(image)[0].reshape(-1, 1, 4)]


cv2.createLineSegmentDetector = OldShapeDetector
results = []
for path in sys.argv[1:]:
    image = cv2.imread(path)
    height, width = image.shape[:2]
    focal = 1.2 * max(width, height)
    start = time.process_time()
    directions = VPDetection(focal_length=focal, seed=0).find_vps(image)
    seconds = time.process_time() - start
    a, b, c = max(directions.tolist(), key=lambda direction: abs(direction[1]))
    results.append({"line": [a, b, c * focal - np.dot((a, b), (width, height)) / 2], "seconds": seconds})
print(json.dumps(results))
