"""Models of the trees behind sentences."""
