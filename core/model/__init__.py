"""The types that every layer shares: records, results, events, errors and configuration."""
