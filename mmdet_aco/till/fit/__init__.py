"""`fit`: learning a till."""
