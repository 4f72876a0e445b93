"""From observations to bodies, for all the people of a frame at once."""
