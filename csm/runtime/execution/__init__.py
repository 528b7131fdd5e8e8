"""Plans, and the calls that run them."""
