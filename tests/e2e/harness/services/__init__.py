"""Real and mock programs that the proxy works with."""
