"""Asking a language model for the links, on this machine or through an OpenAI-compatible service."""
