"""The app's features, one to a folder. `shell/registry.py` lists them."""
