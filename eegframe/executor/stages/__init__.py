"""What each stage of the task table computes."""
