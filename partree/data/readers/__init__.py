"""One file a format, each giving a `Source`, and the finding of what the user names."""
