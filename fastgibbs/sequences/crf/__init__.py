"""A conditional random field that labels every token."""
