"""From what the learners gave to what is issued. They see none of this."""
