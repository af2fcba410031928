"""What the routes stand on: access, errors, request bodies and the application itself."""
