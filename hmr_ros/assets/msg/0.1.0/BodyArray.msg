# Everyone in one frame. No bodies means that the cameras looked and saw nobody.
std_msgs/Header header  # The newest image's stamp, and the world frame.
string body_model       # The model that the betas belong to: its name, and the start of its SHA-256.
string weights          # The digest of PaFF's weights.
uint32 shot             # Counts the cuts, and the times that time jumped back.
bool calibrated         # If not, the frame is the first camera's.
Body[] bodies
