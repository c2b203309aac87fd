"""What a model gives back."""
