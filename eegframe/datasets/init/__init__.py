"""`eegframe init`: from an unknown folder to a first spec."""
