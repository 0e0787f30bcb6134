"""A blind rating study: what is rated, where the ratings are kept, and what they show."""
