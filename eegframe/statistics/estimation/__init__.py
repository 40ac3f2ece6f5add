"""From predictions to scores and their uncertainty over people."""
