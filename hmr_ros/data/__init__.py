"""What the stages pass on: views, bodies, evidence, settings and errors."""
