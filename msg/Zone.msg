# One of the zones that are watched.
string name
bool clear       # Nobody is in it, and every place in it is seen by a working camera. Act on this one.
string[] people  # The ids of those whose skin may be in it, coarse and predicted people included.
uint8 cameras    # The fewest working cameras that see any one place in it. Zero means a blind corner.
float64 covered  # The share of its floor that some working camera sees, from 0 to 1.
string fault     # Why nothing can be said of it, if that is so.
