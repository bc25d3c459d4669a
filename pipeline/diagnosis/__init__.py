"""What the recordings show before anything is trained, in the user's words."""
