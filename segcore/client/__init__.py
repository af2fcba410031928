"""The service's client, and the HTTP models that it shares with the service."""
