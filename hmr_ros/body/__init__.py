"""The SMPL-format body: skinning, anchored points, Jacobians, priors and fitting."""
