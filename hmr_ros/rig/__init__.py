"""The cameras: calibration files, transforms, synchronising and health."""
