"""Training a decoder, whole or through adapters, and the folders that this leaves."""
