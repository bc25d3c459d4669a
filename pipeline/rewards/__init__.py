"""Rewards made from demonstrations."""
