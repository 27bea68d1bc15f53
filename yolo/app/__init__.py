"""What only our own programs use: a project's paths, and process-wide settings."""
