"""Whether one sentence answers or restates another."""
