"""What people decide about their own data: consent, access and erasure."""
