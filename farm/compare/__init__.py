"""The one comparison of two versions, and the one gate that gives a verdict from it."""
