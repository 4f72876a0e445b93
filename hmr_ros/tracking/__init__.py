"""Who is there: the state of every track, and the rules by which tracks start, merge and end."""
