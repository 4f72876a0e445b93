"""From pixels to features: crops, the encoder and the detector."""
