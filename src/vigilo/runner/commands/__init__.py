"""What each `vigilo run` command does, a file for each."""
