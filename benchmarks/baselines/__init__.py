"""What a skilled researcher would write without eegframe."""
