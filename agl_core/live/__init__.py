"""The app's training process."""
