"""A conditional random field that labels a whole sequence."""
