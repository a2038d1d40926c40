"""Models of meaning, in each of which the thing wanted is hidden."""
