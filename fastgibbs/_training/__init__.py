"""The one training loop, with its schedule, threads and seeding. It knows no model."""
