# The verifier's verdict on a box in one image. Internal: it may change in any release.
uint32 key      # As in WantedPerson, if the box was drawn round that person's mesh. Otherwise it is 0.
float64 age     # Seconds since the box was last detected.
float64[4] box  # Left, top, right and bottom, in pixels.
float64 logit   # The log of the odds of a person.
bool novel      # The pixels differ from those that the camera first had there.
