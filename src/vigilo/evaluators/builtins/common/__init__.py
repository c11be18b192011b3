"""What several built-ins share. Nothing here is an evaluator that a ref can name."""
