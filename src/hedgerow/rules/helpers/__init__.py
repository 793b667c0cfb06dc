"""What several rules share. Nothing here is a rule itself."""
