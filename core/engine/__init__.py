"""The owners of all changing state: a worker for each folder, and one ordered writer."""
