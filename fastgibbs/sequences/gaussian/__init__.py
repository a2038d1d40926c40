"""An HMM of real values."""
