"""Offline: from the journal's events to a generation."""
