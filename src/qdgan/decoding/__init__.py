"""The only token loop, and the ways to choose its tokens."""
