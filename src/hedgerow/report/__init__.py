"""Pictures of a run, and the page that is made of them."""
