"""The bodies of the service's requests, answers and webhooks. They need only pydantic."""
