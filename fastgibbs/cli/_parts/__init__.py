"""Parts of single commands that are large enough for a file of their own."""
