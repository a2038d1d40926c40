"""What the models whose documents have one topic each share."""
