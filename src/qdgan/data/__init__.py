"""Files to texts to tokens."""
