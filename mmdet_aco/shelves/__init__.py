"""Learning to find products on shelves, and auditing them."""
