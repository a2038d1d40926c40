"""A class for each (model, method), and the priors and tables that they share."""
