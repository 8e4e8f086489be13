"""The libraries that decode each image format, behind one interface.

Each is imported only when a file needs it, since every import adds to a command's start.
"""
