"""How clients talk to the daemon: typed requests over its socket."""
