"""What `features` times. Each scenario sets up its products, and yields the work to time on them."""
