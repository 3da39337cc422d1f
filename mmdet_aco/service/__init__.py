"""The till as a service: HTTP, storage and pages."""
