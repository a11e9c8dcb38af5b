"""All mutable state: a worker for each folder, and one ordered database writer."""
