"""What the conditional random fields share: weights for named features, and how those are learnt."""
