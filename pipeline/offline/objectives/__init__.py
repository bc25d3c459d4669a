"""What a policy is trained for, selected by and judged by."""
