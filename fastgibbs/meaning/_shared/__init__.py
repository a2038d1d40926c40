"""What the models of meaning share."""
