"""The views of the Neurons page."""
