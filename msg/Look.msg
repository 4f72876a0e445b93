# One person in one camera: image features, or the optical flow since the last ones.
# Internal: it may change in any release.
uint32 key           # As in Wanted; 0 for someone who is not wanted yet.
int64 encoded_at     # The stamp of the image that was encoded, in nanoseconds.
float64[19] crop     # From the world to the virtual camera (4 x 4), its focal length and its principal point.
float32[] flow       # 25 x 3: each landmark's shift since the encoding, and the trust in that.
int8[] pyramid       # The three levels. Empty if the encoding was sent before, as are the two below.
float32[] landmarks  # 25 x 12, then the logit of presence.
float32[] colours    # 7 x 4: each part's colour, and whether it showed.
