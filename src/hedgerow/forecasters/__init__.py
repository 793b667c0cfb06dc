"""From advice to a forecast: a rule with a loss, and what is built on top of that."""
