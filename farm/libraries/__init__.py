"""From the name of a library to its content, and from stored content to something a host can import."""
