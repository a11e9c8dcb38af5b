"""Lines for the user inside their agent, which the model never sees: losses and outages."""
