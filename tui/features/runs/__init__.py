"""Running an agent from the app: prompts, pausing, permissions and the queue."""
