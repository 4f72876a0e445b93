"""RGB pictures in sensor_msgs' encodings."""

import cv2
import numpy as np

PATTERNS = ("rggb", "bggr", "gbrg", "grbg")
ALL = ["rgb8", "bgr8", "rgba8", "bgra8", "mono8", "mono16", "yuv422", "yuv422_yuy2", "bayer_rggb16"]
ALL += ["nv12", "nv21", "8UC4", "rgb16", "bgra16"]
ALL += [f"bayer_{pattern}8" for pattern in PATTERNS]


def rows(rgb, encoding):
    """Bytes (height, step)."""
    if encoding.startswith("yuv"):
        pixels = cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_UYVY if encoding == "yuv422" else cv2.COLOR_RGB2YUV_YUY2)
    elif encoding.startswith("nv"):
        luma, chroma = np.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420), [len(rgb)])
        pairs = chroma.reshape(2, -1).T[:, :: 1 if encoding == "nv12" else -1]
        return np.vstack([luma, pairs.reshape(-1, luma.shape[1])])
    elif encoding.startswith("bayer"):
        tile = np.reshape(["rgb".index(colour) for colour in encoding[6:10]], (2, 2))
        pixels = np.take_along_axis(rgb, np.tile(tile, np.array(rgb.shape[:2]) // 2)[..., None], 2)
    else:
        order = "g" if encoding.startswith("mono") else encoding.replace("8UC4", "bgra").rstrip("168")
        pixels = np.dstack([rgb, rgb[..., :1]])[..., ["rgba".index(colour) for colour in order]]
    pixels = pixels.astype("<u2") << 8 if encoding.endswith("16") else pixels
    return np.ascontiguousarray(pixels).reshape(len(rgb), -1).view(np.uint8)
