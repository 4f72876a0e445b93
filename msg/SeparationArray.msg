# How far people are from the robot. It comes at a fixed rate, so treat silence as a fault.
std_msgs/Header header    # The time for which the distances hold, and the bodies' frame.
Separation[] separations  # One for each of `separation_frames`, in that order.
string fault              # Why every distance is zero, if we cannot say where people or the robot are.
bool watched              # Every camera works and the calibration holds. If not, people may be missing.
float64 age               # Seconds since the images were taken. Zero with a `fault`.
