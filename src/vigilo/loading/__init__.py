"""Files to models, with every problem located."""
