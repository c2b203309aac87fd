"""The bias-variance lab's widget and figures."""
