"""Starting, holding and stopping agents."""
