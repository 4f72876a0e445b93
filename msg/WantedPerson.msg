# Where fusion last had one person, and how well it knows them. Internal: it may change in any release.
uint32 key
float32[] points     # 50 x 3
float32[3] velocity
string state         # The name of the track's state.
string[] seen_by     # The cameras of the last estimate.
float32[] origin     # If the distance rests on one camera alone, that camera's centre. Otherwise it is empty.
bool coarse
bool published
bool verified        # Whether a second view or the verifier has had its say.
