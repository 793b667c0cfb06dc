"""What looks wrong in a run's input, as far as that shows before anything is learned."""
