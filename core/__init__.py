"""State machines, storage and recording. Nothing here prints or draws."""
