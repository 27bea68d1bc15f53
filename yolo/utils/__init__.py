"""Text, tables, threads and progress bars. Nothing here knows about detection."""
