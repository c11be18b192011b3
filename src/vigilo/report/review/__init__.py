"""What reviewers are shown, and what their labels say."""
