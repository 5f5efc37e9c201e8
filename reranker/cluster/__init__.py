"""The one client through which every package reaches the cluster."""
