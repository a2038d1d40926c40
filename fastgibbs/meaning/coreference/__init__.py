"""Which mentions name one entity."""
