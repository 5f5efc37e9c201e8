"""Fuzzy sets and rules, a compiled Mamdani engine that runs them, and the learning of rules from data."""
