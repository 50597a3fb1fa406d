"""Private. Turning an edit of a request into a patch of the file that its text came from.

A patch is only worth having if the app then sends exactly the text that was tested. A file is not
what is sent: it has escapes, indentation and other line ends. So a patch is made in three steps.

1. `languages.py` reads the file as the strings that a program gets from it.
2. `edited_string.py` works out what the one string must become, or says why that cannot be known.
3. `splice.py` tries spellings of the new text in the file, until one is read as exactly that.

`files.py` reads and writes the files, and `unified_diff.py` writes the patch.
"""
