"""What the nodes share: parameters, diagnostics, services, timers and a clean exit."""
