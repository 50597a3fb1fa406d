"""Private. Dump folders, their index, and the references that name them."""
