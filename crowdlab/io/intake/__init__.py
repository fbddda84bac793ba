"""Files as people save them, to text and rows. Nothing here knows an annotation tool."""
