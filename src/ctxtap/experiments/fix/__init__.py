"""Private. `ctxtap fix`: from the complaint to a tested patch. fix.py lists the steps."""
