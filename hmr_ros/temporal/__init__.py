"""Multi-shot smoothing (Pavlakos et al., CVPR 2022)."""
