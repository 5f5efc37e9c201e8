"""Training generations, publishing them and rolling them back."""
