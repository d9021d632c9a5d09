"""The stored jobs that every notebook and command shares."""
