"""The training loops, their buffers and their checkpoints."""
