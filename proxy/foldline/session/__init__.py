"""What carries over from one turn to the next, and how a request finds it with no header."""
