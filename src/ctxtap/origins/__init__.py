"""Private. Finds the file and the line of a request's text in the user's project."""
