"""From a spec to the task table."""
