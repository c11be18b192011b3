"""Wire protocols. Each is one module, named as `request_format` names it, with its class in `PROTOCOL`."""
