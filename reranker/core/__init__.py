"""What every layer shares: events, documents, text analysis, settings and errors."""
