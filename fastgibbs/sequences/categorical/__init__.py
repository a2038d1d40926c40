"""An HMM with several symbols at each step."""
