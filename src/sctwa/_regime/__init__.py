"""Does a flow cycle or settle? The method, on arrays."""
