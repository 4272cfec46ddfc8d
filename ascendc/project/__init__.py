"""What the farm and the host process both know about an operator project. It loads no simulator."""
