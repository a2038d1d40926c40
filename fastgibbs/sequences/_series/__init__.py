"""What the HMMs of measurements share, which is all but their emissions."""
