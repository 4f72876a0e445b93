# From a sphere round one of the robot's frames to the nearest person. Metres and seconds.
string frame
float64 radius

# Both distances are infinite when nobody is there, and zero when the array has a `fault`.
float64 distance        # To the nearest skin, as it was measured.
float64 least_distance  # To anybody's skin, less the uncertainty and the movement since. Act on this one.

string person           # The id of the body that has the nearest skin. Empty if there is none.
string part             # The joint of that body that is nearest to that skin, such as left_hand.
float64 closing_speed   # How fast `distance` shrinks, by the person's motion and the robot's.
