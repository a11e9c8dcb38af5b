"""Recording a command that has no hooks, which `turntree watch` runs."""
