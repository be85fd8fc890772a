"""Speaking each protocol from either side."""
