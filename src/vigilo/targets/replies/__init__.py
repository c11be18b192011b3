"""Reading a reply's body into the one shape that evaluators see, however the body came."""
