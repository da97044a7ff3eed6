"""The web page of `goalgraph serve`."""
