"""Reports on what a session's runs did and used."""
