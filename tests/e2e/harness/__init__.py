"""Servers, clients and helpers for testing the penstock binary from outside. conftest.py makes fixtures of them."""
