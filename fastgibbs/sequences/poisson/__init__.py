"""An HMM of counts."""
