"""The largest input that is taken. What is past it is refused at once."""

MOST_CAMERAS = 64
MOST_PEOPLE = 32
LONGEST_SIDE_PX = 8192
