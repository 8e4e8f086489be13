"""Frames that arrive while a run goes: from a camera, or as files in a watched folder."""
