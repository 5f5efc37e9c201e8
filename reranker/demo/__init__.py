"""A fictional intranet and a simulated history of its use, to try the service on."""
