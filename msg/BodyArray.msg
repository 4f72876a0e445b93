# Everyone in one frame. No bodies means that nobody is there only if `watched` is true.
std_msgs/Header header  # The newest image's stamp, and the world frame.
string body_model       # The model that the betas belong to: its name, and the start of its SHA-256.
string weights          # The digest of PaFF's weights.
uint32 shot             # Counts the cuts, and the times that time jumped back.
bool calibrated         # If not, the frame is the first camera's.
Body[] bodies

string[] cameras  # Those that could see, as the `cameras` parameter names them.
bool watched      # Every camera works and the calibration holds, so an empty array can be believed.
string rig_fault  # What is wrong with the calibration as a whole, if anything.
float64 forecast  # Reserved: the seconds ahead of each body's forecast, or 0 if there is none.
