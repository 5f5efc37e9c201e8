"""HTTP: the API, the proxy, access control and the pages. Routes parse, check rights, call the service and reply."""
