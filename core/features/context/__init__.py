"""What runs did: each run's context, a session's aggregate, and the prompt that resumes it."""
