"""What a formula may call: R's functions, and the user's own."""
