"""What every writer of files shares: scratch space, permissions, and replacing in one step."""
