"""What can be said of a kernel without running it, and what differs between two."""
