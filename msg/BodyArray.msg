# Everyone in one frame. An empty array means that nobody is there only if `watched` is true.
std_msgs/Header header  # The newest image's stamp, and the world frame.
string body_model       # The model that the betas belong to: its name, and the start of its SHA-256.
string weights          # The digest of the networks' weights.
uint32 shot             # Goes up when tracking starts afresh, as after a cut or a jump back in time.
bool calibrated         # If false, the bodies are in the first camera's optical frame.
Body[] bodies

string[] cameras  # The cameras that could see, as the `cameras` parameter names them.
bool watched      # Every camera works and the calibration holds, so an empty array can be believed.
string rig_fault  # What is wrong with the calibration as a whole, if anything.
float64 forecast  # How many seconds ahead each body's forecast lies, or 0 if there is none.
