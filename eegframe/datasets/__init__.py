"""From files to recordings, segments, splits and prepared signal."""
