"""HTTP: who may call, what they may send, and the routes."""
